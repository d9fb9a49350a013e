"""Which variables can be set without changing what runs."""

import re

from handrail.policy.shell.model import Word

_COSMETIC = {
    "LANG", "LANGUAGE", "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_NUMERIC", "LC_TIME", "TZ",
    "TERM", "COLUMNS", "LINES", "NO_COLOR", "FORCE_COLOR", "CLICOLOR", "CLICOLOR_FORCE", "CI",
    "GIT_OPTIONAL_LOCKS", "GIT_TERMINAL_PROMPT", "PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE",
    "PYTHONHASHSEED", "PYTHONUTF8", "RUST_BACKTRACE", "RUST_LOG", "NODE_ENV",
}  # fmt: skip
# Bash's own variables, and names of the kind that programs take from the environment.
_MEANINGFUL = (
    r"_|IFS|ENV|PS\d|(OLD)?PWD|S?RANDOM|SECONDS|LINENO|OPT(IND|ARG|ERR)|E?UID|PPID|GROUPS|REPLY|MAPFILE|SHLVL"
    r"|FUNC(NAME|NEST)|DIRSTACK|PIPESTATUS|POSIXLY_CORRECT|TMOUT|TMP(DIR)?|TEMP|SHELL|VISUAL|BROWSER|CC|CXX"
    r"|(BASH|HIST|EPOCH|COMP_|MAIL|LD_|DYLD_|GIT_|SSH_|XDG_|LC_|LESS|PYTHON|NODE_|PERL|RUBY|RUST|CARGO_|JAVA_"
    r"|GO(ROOT|FLAGS|PROXY|TOOL)|PIP_|UV_|TEXTDOMAIN|PROMPT_|GLOB|VIRTUAL_ENV|CONDA_|(?i:npm_)).*"
    r"|.*(PATH|HOME|PAGER|EDITOR|IGNORE|OPTS|OPTIONS|FLAGS|_CONFIG.*|_COMMAND|(?i:_proxy))"
)


def harmless_to_export(assignment: Word) -> bool:
    """Whether `NAME=value` is known to leave every program's behaviour as it is, but for looks."""
    name, _, value = assignment.text.partition("=")
    if assignment.computed:
        return False
    if name in ("PAGER", "GIT_PAGER"):
        return value in ("", "cat")
    plain = not value.startswith(("/", ":")) and ".." not in value
    # In these encodings a backslash can be the second byte of a character, which changes how bash reads.
    return name in _COSMETIC and plain and not re.search(r"(?i)big5|gbk|gb18030|jis|johab", value)


def harmless_to_set(assignment: Word) -> bool:
    """Whether `NAME=value` is harmless as a statement of its own, which exports nothing new."""
    return is_ordinary(assignment.text.partition("=")[0].rstrip("+")) or harmless_to_export(assignment)


def is_ordinary(name: str) -> bool:
    """Whether the variable matters only to the line that sets it."""
    known = name in _COSMETIC or re.fullmatch(_MEANINGFUL, name)
    return name.isascii() and name.isidentifier() and not known
