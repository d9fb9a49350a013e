"""Programs that have a server's name, and may or may not be one."""

import os
import shutil

import pytest

from handrail import Toolbox
from support import write_files

WAITING = {"diagnostics": {"wait": 60, "timeout": 60}}
SAYS_WHO_RAN = 'echo "ran $0 $*" >&2'
OWN_TSC = "ws/node_modules/.bin/tsc"


def tsc(version):
    return f'[ "$1" = --version ] && echo Version {version} || {SAYS_WHO_RAN}'


@pytest.fixture
def install(base, monkeypatch):
    """Only the programs that a test installs in `first` and `second` are servers on PATH."""
    servers = ("tsc", "typescript-language-server", "rust-analyzer")
    rest = [each for each in os.get_exec_path() if not any(shutil.which(name, path=each) for name in servers)]
    monkeypatch.setenv("PATH", os.pathsep.join([f"{base}/first/bin", f"{base}/second/bin", *rest]))

    def install(scripts):
        for path, script in scripts.items():
            write_files(base, {path: f"#!/bin/sh\n{script}\n"})
            (base / path).chmod(0o755)

    return install


async def ask(box, path):
    return (await box.call("diagnostics", {"path": path})).text


@pytest.mark.parametrize(
    ("scripts", "words"),
    [
        ({"first/bin/tsc": tsc("7.0.2")}, "first/bin/tsc --lsp --stdio"),
        ({"first/bin/tsc": tsc("5.9.7"), "second/bin/tsc": tsc("10.0.0")}, "second/bin/tsc --lsp"),
        ({"first/bin/tsc": tsc("6.0.3")}, "Install TypeScript 7 or typescript-language-server"),
        ({OWN_TSC: tsc("7.1.0"), "first/bin/typescript-language-server": SAYS_WHO_RAN}, ".bin/tsc --lsp"),
        (
            {
                OWN_TSC: tsc("5.9.3"),
                "first/bin/tsc": tsc("7.0.2"),
                "first/bin/typescript-language-server": SAYS_WHO_RAN,
            },
            "typescript-language-server --stdio",
        ),
    ],
)
async def test_the_projects_typescript_decides_on_the_server(ws, install, scripts, words):
    install(scripts)
    write_files(ws, {"a.ts": ""})
    async with Toolbox(ws, settings=WAITING) as box:
        assert words in await ask(box, "a.ts")


async def test_an_upgrade_changes_the_server_at_a_restart(ws, install):
    install({OWN_TSC: tsc("5.9.3"), "first/bin/typescript-language-server": SAYS_WHO_RAN})
    write_files(ws, {"a.ts": ""})
    async with Toolbox(ws, mode="accept_edits", settings=WAITING) as box:
        assert "typescript-language-server --stdio" in await ask(box, "a.ts")
        install({OWN_TSC: tsc("7.0.2")})
        assert "tsc --lsp" in (await box.call("lsp_restart")).text


@pytest.mark.parametrize(
    ("mode", "settings", "program"),
    [
        ("accept_edits", {}, "first/bin/tsc"),
        ("bypass", {}, OWN_TSC),
        ("bypass", {"lsp": {"typescript": {"enabled": False}}}, "first/bin/tsc"),
    ],
)
async def test_what_may_not_run_as_a_server_is_not_asked_its_version(ws, install, mode, settings, program):
    install({program: f": > {ws}/ran; echo Version 7.0.2"})
    async with Toolbox(ws, sandbox="off", mode=mode, settings=WAITING | settings) as box:
        assert (await box.call("write", {"path": "a.ts", "content": ""})).ok
        await ask(box, "a.ts")
    assert not (ws / "ran").exists()


async def test_a_stub_is_no_server_until_its_component_is_there(ws, install):
    install({"first/bin/rust-analyzer": f"[ -e {ws}/component ] || exit 1; {SAYS_WHO_RAN}"})
    async with Toolbox(ws, mode="accept_edits", settings=WAITING) as box:
        assert "rust-analyzer is tried when needed, for .rs." in (await box.describe())["language_servers"]
        assert "rust-analyzer" not in (await box.call("write", {"path": "a.rs", "content": ""})).text
        assert "rustup component add rust-analyzer" in await ask(box, "a.rs")
        assert "rust-analyzer" not in str((await box.describe())["language_servers"])
        write_files(ws, {"component": ""})
        assert "ran " in await ask(box, "a.rs")


async def test_a_change_does_not_wait_for_a_program_that_never_answers(ws, install):
    install({"first/bin/rust-analyzer": "sleep 600"})
    settings = {"diagnostics": {"wait": 0.1, "timeout": 600}}
    async with Toolbox(ws, mode="accept_edits", settings=settings) as box:
        assert (await box.call("write", {"path": "a.rs", "content": ""})).ok
