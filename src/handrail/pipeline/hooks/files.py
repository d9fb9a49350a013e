"""The files that a hook's command names. They are readable to the hook, and protected from the agent."""

import os
from collections.abc import Iterable

from handrail.core.settings.pipeline import HookSettings

PROJECT_VARIABLES = ("HANDRAIL_WORKSPACE", "CLAUDE_PROJECT_DIR")
_SCRIPT_ENDINGS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl")


def named_files(command: str, workspace: str) -> list[str]:
    """Existing files, and scripts that are missing: the agent must not be the one to supply those."""
    files: dict[str, None] = {}
    starts_command = True
    for word in _words(command):
        for name in PROJECT_VARIABLES:
            word = word.replace(f"${{{name}}}", workspace).replace(f"${name}", workspace)
        path = os.path.normpath(os.path.join(workspace, os.path.expanduser(word.replace("$HOME", "~"))))
        is_script = word.endswith(_SCRIPT_ENDINGS) or (starts_command and "/" in word)
        if os.path.isfile(path) or (is_script and not set(word) & set("$*?= ") and not os.path.isdir(path)):
            files.update({path: None, os.path.realpath(path): None})
        starts_command = not word.strip(";&|()")
    return list(files)


def hook_scripts(hooks: Iterable[HookSettings], workspace: str) -> tuple[str, ...]:
    """The named files that may be code. Data, such as a linter's pyproject.toml, stays editable."""
    return tuple(
        path
        for hook in hooks
        for path in named_files(hook.command, workspace)
        if os.path.splitext(path)[1] in ("", *_SCRIPT_ENDINGS) or os.access(path, os.X_OK)
    )


def _words(command: str) -> list[str]:
    import shlex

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
