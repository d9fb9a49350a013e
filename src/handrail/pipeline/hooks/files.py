"""The files that a hook's command names. They are readable to the hook, and protected from the agent."""

import os
import re
import shlex
from collections.abc import Iterable

from handrail.core.settings.pipeline import HookSettings
from handrail.files.resolver import follow_outer_links

PROJECT_VARIABLES = ("HANDRAIL_WORKSPACE", "CLAUDE_PROJECT_DIR")
HOME_VARIABLE = r"\$(HOME\b|\{HOME\})"
_SCRIPT_ENDINGS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl")


def readable_files(command: str, workspace: str) -> list[str]:
    """A script is protected, so a link there is the user's. The agent can aim the workspace's others."""
    return [
        os.path.realpath(path) if is_script else follow_outer_links(path, workspace)
        for path, is_script in _named_files(command, workspace).items()
    ]


def hook_scripts(hooks: Iterable[HookSettings], workspace: str) -> tuple[str, ...]:
    """The named files that may be code. Data, such as a linter's pyproject.toml, stays editable."""
    return tuple(
        spelling
        for hook in hooks
        for path, is_script in _named_files(hook.command, workspace).items()
        if is_script or not os.path.splitext(path)[1] or os.access(path, os.X_OK)
        for spelling in dict.fromkeys((path, os.path.realpath(path)))
    )


def _named_files(command: str, workspace: str) -> dict[str, bool]:
    """Whether each is plainly a script. Those count even if missing: the agent must not supply them."""
    files: dict[str, bool] = {}
    starts_command = True
    for word in _words(command):
        for name in PROJECT_VARIABLES:
            word = word.replace(f"${{{name}}}", workspace).replace(f"${name}", workspace)
        path = os.path.normpath(os.path.join(workspace, os.path.expanduser(re.sub(HOME_VARIABLE, "~", word))))
        is_script = word.endswith(_SCRIPT_ENDINGS) or (starts_command and "/" in word)
        is_plain = not set(re.sub(HOME_VARIABLE, "", word)) & set("$*?= ")
        if os.path.isfile(path) or (is_script and is_plain and not os.path.isdir(path)):
            files[path] = is_script
        starts_command = not word.strip(";&|()")
    return files


def _words(command: str) -> list[str]:
    lexer = shlex.shlex(command.replace("\n", ";"), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        words = command.split()
    # What a hook redirects its output to is a log, not its code.
    return [
        word
        for word, before in zip(words, ["", *words], strict=False)
        if ">" not in before and "\0" not in word
    ]
