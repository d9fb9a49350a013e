"""The servers that are looked for on PATH, and how they combine with those in the config."""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

from handrail.core.settings import LspServerSettings as Spec

_PYTHON = (".py", ".pyi")
_SCRIPT = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs")
TRANSLATION_UNITS = (".c", ".cc", ".cpp", ".cxx", ".m", ".mm")
_BEYOND_C = (".cc", ".cpp", ".cxx", ".m", ".mm", ".hh", ".hpp", ".hxx")

KNOWN = {
    "ty": Spec(("ty", "server"), _PYTHON, options={"diagnosticMode": "workspace"}),
    "basedpyright": Spec(("basedpyright-langserver", "--stdio"), _PYTHON),
    "pyright": Spec(("pyright-langserver", "--stdio"), _PYTHON),
    "ruff": Spec(("ruff", "server"), _PYTHON),
    "typescript": Spec(
        ("typescript-language-server", "--stdio"),
        _SCRIPT,
        # Its second process answers from one file alone while the project loads, so a rename would miss some.
        options={"disableAutomaticTypingAcquisition": True, "tsserver": {"useSyntaxServer": "never"}},
    ),
    "gopls": Spec(("gopls",), (".go",), options={"diagnosticsDelay": "0s"}),
    "rust-analyzer": Spec(("rust-analyzer",), (".rs",), options={"checkOnSave": False}),
    "clangd": Spec(("clangd", "--log=error"), (".c", ".h", *_BEYOND_C)),
}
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
    def __init__(self, configured: Mapping[str, Spec], find: Callable[[str], str | None]) -> None:
        self._find = find
        self.configured = {name: _completed(spec) for name, spec in configured.items() if spec.enabled}
        self._known = {name: spec for name, spec in KNOWN.items() if name not in configured}
        self.specs = self.configured | self._known
        self.extensions = {extension for spec in self.specs.values() for extension in spec.extensions}

    def for_extension(self, extension: str) -> list[str]:
        """The config has the last word on the extensions that it names."""
        if named := [name for name, spec in self.configured.items() if extension in spec.extensions]:
            return named
        installed = [
            name
            for name, spec in self._known.items()
            if extension in spec.extensions and self._find(spec.command[0])
        ]
        main = [name for name in installed if name not in _LINTERS]
        return main[:1] + [name for name in installed if name in _LINTERS]

    def advice(self, extension: str) -> str:
        programs = [spec.command[0] for spec in self._known.values() if extension in spec.extensions]
        install = f"Install {' or '.join(programs)}, or name" if programs else "Name"
        return f"{install} one under [lsp.NAME] in the config."


def _completed(spec: Spec) -> Spec:
    """A known program keeps its defaults, whatever the entry is called and however it is launched."""
    words = {os.path.basename(word) for word in spec.command}
    known = next((known for known in KNOWN.values() if known.command[0] in words), Spec())
    extensions = tuple(map(extension_of, spec.extensions)) or known.extensions
    return replace(spec, extensions=extensions, options={**known.options, **spec.options})
