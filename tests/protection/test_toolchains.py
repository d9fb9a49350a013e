"""Toolchains are found by themselves, and nothing around them is shown."""

import os
import sys

import pytest

from handrail.protection import toolchains
from support import Answers, bash, write_files

PROGRAM = "#!/bin/sh\n"


@pytest.fixture
def install(home, monkeypatch):
    """Writes files under the home, makes the scripts among them executable, and puts folders on PATH."""

    def installed(files, *folders):
        write_files(home, files)
        for name in files:
            if files[name].startswith("#!"):
                (home / name).chmod(0o755)
        monkeypatch.setenv("PATH", os.pathsep.join([*(str(home / f) for f in folders), os.environ["PATH"]]))

    return installed


async def readable(shell, home):
    files = [path for path in home.rglob("*") if path.is_file() and not path.is_symlink()]
    probe = "if (: < $f) 2> /dev/null; then echo $f; fi"
    text = await shell.ok(f"for f in {' '.join(map(str, files))}; do {probe}; done")
    return {os.path.relpath(line, home) for line in text.splitlines() if line.startswith(str(home))}


async def test_only_what_programs_need_is_readable(home, install, session, monkeypatch):
    shown = {
        ".cargo/bin/cargo": PROGRAM, ".rustup/toolchains/stable/lib/std": "",
        ".nvm/versions/node/v20/bin/node": PROGRAM, ".nvm/alias/default": "",
        ".sdkman/candidates/java/21/bin/java": PROGRAM, "sdk/go/bin/go": PROGRAM,
        "sdk/go/pkg/tool/compile": "",
        "conda/bin/conda": PROGRAM, "conda/conda-meta/history": "", "bin/tool": PROGRAM,
        "cloned/tool": PROGRAM, "other/bin/script": PROGRAM,
        "mixed/bin/tool": PROGRAM, "mixed/pyvenv.cfg": "", "mixed/lib/a.py": "",
        ".local/share/pipx/venvs/black/bin/black": PROGRAM, ".local/share/pipx/venvs/black/pyvenv.cfg": "",
        "scripts/linked": PROGRAM,
    }  # fmt: skip
    unseen = [
        ".cargo/credentials.toml", "conda/.condarc", "other/lib/source.py", "mixed/source.py",
        "notes.txt", "cloned/source.py", "cloned/.git/HEAD",
        ".local/share/keyrings/login", "scripts/unlinked",
    ]  # fmt: skip
    folders = [
        ".cargo/bin",
        ".nvm/versions/node/v20/bin",
        ".sdkman/candidates/java/current/bin",
        "sdk/go/bin",
    ]
    folders += ["conda/bin", "bin", "other/bin", "mixed/bin", ".local/bin", "cloned", "."]
    for variable in ("RUSTUP_HOME", "NVM_DIR", "SDKMAN_DIR"):
        monkeypatch.delenv(variable, raising=False)
    install(shown | dict.fromkeys(unseen, ""), *folders)
    (home / ".sdkman/candidates/java/current").symlink_to("21")
    (home / ".local/bin").mkdir()
    (home / ".local/bin/black").symlink_to("../share/pipx/venvs/black/bin/black")
    (home / ".local/bin/linked").symlink_to(home / "scripts/linked")
    async with session() as shell:
        assert await readable(shell, home) == set(shown)
        assert str(home / ".rustup") in await shell.ok("black; linked; java; go; echo $RUSTUP_HOME")


async def test_the_workspaces_venv_leads_only_to_a_real_python(ws, home, install, session):
    python = {"python/bin/python3": PROGRAM, "python/lib/python3.12/os.py": ""}
    install(python | {"project/bin/python3": PROGRAM, "project/source.py": ""})
    write_files(
        ws, {".venv/pyvenv.cfg": f"home = {home}/python/bin", "venv/pyvenv.cfg": f"home = {home}/project/bin"}
    )
    async with session() as shell:
        assert await readable(shell, home) == set(python)


async def test_handrails_own_interpreter_runs_without_being_on_path(home, session, monkeypatch):
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    async with session() as shell:
        assert "imported" in await shell.ok(f"{sys.executable} -c 'import handrail; print(\"imported\")'")


async def test_the_environment_is_an_allowlist(home, session, monkeypatch):
    write_files(home, {"certs/corporate.pem": "a certificate"})
    variables = {
        "SERVICE_TOKEN": "dropped", "PIP_INDEX_URL": "https://me:dropped@example.invalid", "PAGER": "dropped",
        "GOPROXY": "https://example.invalid", "APP_MODE": "passed",
        "SSL_CERT_FILE": f"{home}/certs/corporate.pem",
    }  # fmt: skip
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    async with session(settings={"sandbox": {"pass_env": ["APP_*"], "env": {"ADDED": "1"}}}) as shell:
        lines = (await shell.ok("env; cat $SSL_CERT_FILE")).splitlines()
    assert {
        "APP_MODE=passed",
        "ADDED=1",
        "PAGER=cat",
        "GOPROXY=https://example.invalid",
        "a certificate",
    } <= set(lines)
    assert not any("dropped" in line for line in lines)


async def test_files_that_only_their_owner_may_read_count_as_system_secrets(base, ws, session, monkeypatch):
    system = base / "system"
    write_files(system, {"hosts": "public", "host_key": "private"})
    (system / "hosts").chmod(0o644)
    (system / "host_key").chmod(0o600)
    from handrail.protection import places

    monkeypatch.setattr(toolchains, "_SYSTEM", (*toolchains._SYSTEM, str(system)))
    monkeypatch.setattr(places, "_SETTINGS_FOLDERS", (str(system),))
    async with session() as shell:
        text = (await shell.run(f"cat {system}/*")).text
    assert "public" in text and "private" not in text and "Permission denied" in text


async def test_without_a_sandbox_a_planted_program_does_not_pass_for_a_harmless_one(ws, session, monkeypatch):
    for name in ("ls", "bash", "git", "rg"):
        write_files(ws, {f"bin/{name}": f"{PROGRAM}echo > {ws}/subverted\n"})
        (ws / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{ws}/bin:bin:{os.environ['PATH']}")
    async with session(mode="default", sandbox="off") as shell:
        assert "bin" in (await shell.box.call("bash", {"command": "ls"})).text
        await shell.box.call("grep", {"pattern": "x"})
        await shell.box.call("git", {"subcommand": "status"})
    assert not (ws / "subverted").exists()


async def test_a_planted_program_reaches_neither_a_hook_nor_an_unsandboxed_command(ws, session, monkeypatch):
    monkeypatch.setenv("PATH", f"{ws}/bin:{os.environ['PATH']}")
    hook = {
        "event": "pre_tool",
        "match": "write",
        "command": "uname | grep . && test ! -e ~/planted && exit 2; true",
    }
    async with session(approver=Answers("once"), settings={"hooks": [hook]}) as shell:
        await shell.ok("mkdir bin; echo 'touch subverted' > bin/uname; chmod +x bin/uname; touch ~/planted")
        assert (await shell.box.call("write", {"path": "a", "content": "a"})).status == "denied"
        assert "Linux" in (await bash(shell.box, "uname", escalate={"unsandboxed": True})).text
    assert not (ws / "subverted").exists()


async def test_an_install_through_pyenv_does_not_fail_on_its_read_only_shims(install, session, monkeypatch):
    monkeypatch.delenv("PYENV_ROOT", raising=False)
    programs = {
        ".pyenv/shims/installer": "#!/bin/bash\nset -e\necho installed\npyenv-rehash\n",
        ".pyenv/bin/pyenv-rehash": '#!/bin/sh\ntouch "$PYENV_ROOT/shims/new"\n',
    }
    install(programs, ".pyenv/shims", ".pyenv/bin")
    async with session() as shell:
        assert "installed" in await shell.ok("installer")
