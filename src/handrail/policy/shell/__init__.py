"""Shell analysis: what a command line would run and touch, judged from its text alone."""

from handrail.policy.shell.analysis import analyse, analyse_argv
from handrail.policy.shell.model import Analysis, Command, Hazard, PathUse, Word

__all__ = ["Analysis", "Command", "Hazard", "PathUse", "Word", "analyse", "analyse_argv"]
