"""How a client starts this installation of Handrail, with this user's config and state."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

FOLDER_VARIABLES = ("XDG_CONFIG_HOME", "XDG_STATE_HOME")
VARIABLES = (*FOLDER_VARIABLES, "PYTHONPATH")


@dataclass(frozen=True)
class Launch:
    command: str
    arguments: list[str]
    variables: Mapping[str, str]


def launch_with(flags: Sequence[str]) -> Launch:
    # Codex withholds these from a server, and an editor that starts from the desktop may never have had them.
    variables = {name: os.environ[name] for name in FOLDER_VARIABLES if os.path.isabs(os.getenv(name, ""))}
    searched = [os.path.abspath(each) for each in os.getenv("PYTHONPATH", "").split(os.pathsep) if each]
    if str(Path(__file__).parents[3]) in searched:
        variables["PYTHONPATH"] = os.pathsep.join(searched)
    # Without -P, Python would run a `handrail.py` that the agent left in the workspace.
    return Launch(sys.executable, ["-P", "-m", "handrail", "mcp", *flags], variables)
