"""The servers that are looked for on PATH, and how they combine with those in the config."""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from handrail.core.settings import LspServerSettings as Spec

_PYTHON = (".py", ".pyi")
_SCRIPT = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs")
TRANSLATION_UNITS = (".c", ".cc", ".cpp", ".cxx", ".m", ".mm")
_BEYOND_C = (".cc", ".cpp", ".cxx", ".m", ".mm", ".hh", ".hpp", ".hxx")


@dataclass(frozen=True)
class Known:
    name: str
    spec: Spec
    version: str | None = None
    """Set where a program of this name may be no server: a pattern for what its `--version` has to print."""
    in_project: str = ""
    """Where a project keeps its own copy, which counts instead of any on PATH."""
    to_install: str = ""

    @property
    def program(self) -> str:
        return self.spec.command[0]


KNOWN = (
    Known("ty", Spec(("ty", "server"), _PYTHON, options={"diagnosticMode": "workspace"})),
    Known("basedpyright", Spec(("basedpyright-langserver", "--stdio"), _PYTHON)),
    Known("pyright", Spec(("pyright-langserver", "--stdio"), _PYTHON)),
    Known("ruff", Spec(("ruff", "server"), _PYTHON)),
    # From version 7 the compiler is the server, and has no tsserver.js for the next one to drive.
    Known(
        "typescript",
        Spec(("tsc", "--lsp", "--stdio"), _SCRIPT),
        version=r"Version ([7-9]|[1-9][0-9]+)\.",
        in_project="node_modules/.bin/tsc",
        to_install="TypeScript 7",
    ),
    Known(
        "typescript",
        Spec(
            ("typescript-language-server", "--stdio"),
            _SCRIPT,
            # Its second process answers from one file while the project loads, so a rename would miss some.
            options={"disableAutomaticTypingAcquisition": True, "tsserver": {"useSyntaxServer": "never"}},
        ),
    ),
    Known("gopls", Spec(("gopls",), (".go",), options={"diagnosticsDelay": "0s"})),
    # rustup puts a stub of this name on PATH, whether or not the project's toolchain has the component.
    Known(
        "rust-analyzer",
        Spec(("rust-analyzer",), (".rs",), options={"checkOnSave": False}),
        version="",
        to_install="rust-analyzer (`rustup component add rust-analyzer`)",
    ),
    Known("clangd", Spec(("clangd", "--log=error"), (".c", ".h", *_BEYOND_C))),
)
"""Of those for one extension, the first that is installed is used, and the linters beside it."""

_LINTERS = ("ruff",)
_LANGUAGES = {
    "python": _PYTHON,
    "typescript": (".ts", ".mts", ".cts"),
    "typescriptreact": (".tsx",),
    "javascript": (".js", ".mjs", ".cjs"),
    "javascriptreact": (".jsx",),
    "rust": (".rs",),
    "c": (".h",),
    "cpp": (".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx"),
    "objective-c": (".m",),
    "objective-cpp": (".mm",),
    "csharp": (".cs",),
    "ruby": (".rb",),
    "shellscript": (".sh", ".bash"),
    "markdown": (".md",),
    "yaml": (".yml",),
}


def extension_of(path: str) -> str:
    """In lower case, with its dot. A name without one, such as `Dockerfile`, counts as its own."""
    return "." + path.rpartition("/")[2].rpartition(".")[2].lower()


def language_of(path: str) -> str:
    extension = extension_of(path)
    return next((name for name, extensions in _LANGUAGES.items() if extension in extensions), extension[1:])


def options_for(spec: Spec, files: Callable[[Collection[str]], list[str]]) -> dict[str, Any]:
    """`files` lists the project's files with some extensions."""
    # With no compile_commands.json, clangd takes a C header for Objective-C++, and a rename passes it by.
    is_plain_c = "clangd" in map(os.path.basename, spec.command) and files([".c"]) and not files(_BEYOND_C)
    return {"fallbackFlags": ["-xc"], **spec.options} if is_plain_c else dict(spec.options)


class Choices:
    def __init__(self, configured: Mapping[str, Spec], find: Callable[[Known], str | None]) -> None:
        self._find = find
        self.configured = {name: _completed(spec) for name, spec in configured.items() if spec.enabled}
        self._known = [known for known in KNOWN if known.name not in configured]
        specs = (*self.configured.values(), *(known.spec for known in self._known))
        self.extensions = {extension for spec in specs for extension in spec.extensions}

    def candidates(self, extension: str) -> list[Known]:
        """The config has the last word on the extensions that it names."""
        if any(extension in spec.extensions for spec in self.configured.values()):
            return []
        return [known for known in self._known if extension in known.spec.extensions]

    def for_extension(self, extension: str) -> dict[str, Spec]:
        installed = [
            (known.name, replace(known.spec, command=(path, *known.spec.command[1:])))
            for known in self.candidates(extension)
            if (path := self._find(known))
        ]
        main = [each for each in installed if each[0] not in _LINTERS]
        named = {name: spec for name, spec in self.configured.items() if extension in spec.extensions}
        return named or dict(main[:1] + [each for each in installed if each[0] in _LINTERS])

    def advice(self, extension: str) -> str:
        programs = [known.to_install or known.program for known in self.candidates(extension)]
        install = f"Install {' or '.join(programs)}, or name" if programs else "Name"
        return f"{install} one under [lsp.NAME] in the config."


def _completed(spec: Spec) -> Spec:
    """A known program keeps its defaults, whatever the entry is called and however it is launched."""
    words = {os.path.basename(word) for word in spec.command}
    known = next((known.spec for known in KNOWN if known.program in words), Spec())
    extensions = tuple(map(extension_of, spec.extensions)) or known.extensions
    return replace(spec, extensions=extensions, options={**known.options, **spec.options})
