"""What a command's redirects read and write."""

from handrail.policy.shell.expansion import PIPE_PATH
from handrail.policy.shell.model import PathUse, Word
from handrail.policy.shell.usage import paths

_SINKS = {"/dev/null", "/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2", PIPE_PATH}
_SOURCES = _SINKS | {"/dev/stdin", "/dev/fd/0", "/dev/zero", "/dev/random", "/dev/urandom"}
_SOURCES |= {f"/proc/{name}" for name in ("cpuinfo", "meminfo", "version", "loadavg", "uptime")}


def is_stream(use: PathUse) -> bool:
    """Whether it is a device, or a report on the machine, that holds no one's data."""
    return use.access != "delete" and use.path in (_SOURCES if use.access == "read" else _SINKS)


class Redirects:
    def __init__(self) -> None:
        self.paths: list[PathUse] = []
        self.documents: list[Word] = []
        self.input: Word | None = None
        """The here-document that ends up as standard input."""
        self.input_is_file = False
        self.connects = False
        self.plain = True
        """`paths` tells all that they can do."""

    def add_document(self, descriptor: str, body: Word) -> None:
        self.documents.append(body)
        if descriptor in ("", "0"):
            self.input, self.input_is_file = body, False

    def add(self, descriptor: str, operator: str, target: Word) -> None:
        reads = operator.startswith("<")
        if descriptor == "0" or (reads and not descriptor):
            self.input = None
            self.input_is_file = operator == "<" and not (target.pattern or target.text).startswith("/dev/")
        if operator in ("<&", ">&") and (target.text == "-" or target.text.removesuffix("-").isdigit()):
            # With a file that was opened for reading as its output, `>/dev/stdout` would write to it.
            self.plain &= target.text in ("1", "2", "-")
            return
        self.plain &= not target.computed and not (reads and descriptor not in ("", "0"))
        # Bash expands the word after `>&` a second time.
        self.plain &= operator != ">&" or (target.literal and not any(c in target.text for c in "$`<>~"))
        connects = target.text.startswith(("/dev/tcp/", "/dev/udp/"))
        self.connects |= connects
        target = Word("./-") if target.text == "-" else target
        uses = paths([target], "read" if operator in ("<", "<&") and not connects else "write")
        self.paths += [use._replace(redirect=True) for use in uses]
