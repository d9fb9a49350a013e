"""Says what typing into a job amounts to, so that the policy can judge it."""

import re
from shlex import quote

from handrail.core.effects import Effect, Execute
from handrail.core.ports.shell import Job
from handrail.policy.shell import analyse

SHELLS = frozenset({"sh", "ash", "bash", "dash", "fish", "ksh", "mksh", "zsh", "csh", "tcsh", "busybox"})

_SIGNAL_KEYS = "\x03\x04\x1a\x1c"
_LINE_EDITING = re.compile(r"""[\x00-\x09\x0b-\x1f\x7f]|![^\s="']|^\^""", re.MULTILINE)
"""Keys and history expansions after which an interactive shell runs something other than what was typed."""


def effects_of_typing(job: Job, text: str) -> tuple[Effect, ...]:
    """The job's command with this input, under the job's own rights. For a shell, the input as a command."""
    command, cwd = job.execute.command, job.execute.cwd
    wider = (job.confinement.widen,) if job.confinement.widen else ()
    line = job.unfinished_input + text
    if not _reads_commands(command):
        return Execute(f"{{ {command}\n}} <<< {quote(line)}", cwd), *wider
    if not text.strip(_SIGNAL_KEYS) and not job.unfinished_input:
        return job.execute, *wider
    script = line.replace("\r\n", "\n").replace("\r", "\n")
    return (
        job.execute,
        Execute(f"eval {quote(script)}" if _LINE_EDITING.search(script) else script, cwd),
        *wider,
    )


def _reads_commands(command: str) -> bool:
    """Whether a shell is named in it that is given no script to run."""
    for part in analyse(command).commands:
        words = [word.text for word in part.words]
        if words and words[0].rpartition("/")[2] in SHELLS:
            options = [word for word in words[1:] if word.startswith(("-", "+"))]
            takes_values = any(
                re.fullmatch(r"[-+]\w*[isoO]\w*|--rcfile|--init-file", option) for option in options
            )
            scripts = [word for word in words[1:] if word not in options and word not in SHELLS]
            if takes_values or all(script.startswith(("/dev/", "/proc/")) for script in scripts):
                return True
    return False
