"""Ordinary work runs in the sandbox."""

import os
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

from support import commit_all, need, need_landlock, write_files

FILES = {
    "add.c": "int main(void) { int sum = 1 + 1; return sum - 2; }\n",
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.10)\nproject(add C)\nadd_executable(add add.c)\n",
    "Hello.java": 'class Hello { public static void main(String[] a) { System.out.println("hi"); } }\n',
    "test_sum.py": "def test_sum(tmp_path):\n    (tmp_path / 'a').write_text('a')\n",
    "hello.rs": "fn main() {}\n",
}
WORK = {
    "pytest": f"{sys.executable} -m pytest -q --disable-plugin-autoload",
    "uv": "unset VIRTUAL_ENV; uv venv -q && uv pip install -q --no-index ./tiny-1-py3-none-any.whl"
    " && .venv/bin/python -m tiny",
    "python3": "python3 -c 'import getpass, sqlite3, ssl, socket; socket.gethostbyname(\"localhost\")'",
    "cmake": "cmake -S . -B build > /dev/null && cmake --build build && build/add",
    "gdb": "gcc -g -o add add.c && gdb -batch -ex 'break main' -ex run -ex continue ./add | grep normally",
    "java": "java Hello.java | grep hi",
    "rustc": "rustc hello.rs && ./hello",
    "perl": "perl -MFile::Temp=tempfile -e 'tempfile(); fork ? wait : exit'",
    "sqlite3": "sqlite3 a.db 'pragma journal_mode=wal; create table t(a); insert into t values(1)'",
    "tar": "tar cf a.tar --owner=123 add.c && mkdir out && tar xf a.tar -C out && mv out $TMPDIR",
}


@pytest.mark.parametrize("program", WORK)
async def test_work_with(program, ws, session):
    if program != "pytest":
        need(program)
    write_files(ws, FILES)
    with zipfile.ZipFile(ws / "tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    async with session() as shell:
        assert "sandbox" not in await shell.ok(WORK[program])


@pytest.mark.parametrize("name", ["two words", "it's [a] $HOME *", 'é"\\ü', "-rf", "line\nbreak"])
async def test_odd_folder_names(name, base, home, session):
    root = base / name
    write_files(root, {"a.txt": "a"})
    commit_all(root)
    write_files(root, {f"{name}/.env": "KEY=secret"})
    async with session(root) as shell:
        text = await shell.ok("echo b > b.txt; git add -A; git commit -qm b; git ls-files; cat ./*/.env")
    assert "b.txt" in text and "KEY=secret" not in text and "stand-ins for KEY" in text


async def test_a_workspace_under_tmp(home, session):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        root = Path(folder, "project")
        write_files(folder, {"project/a.txt": "a", "neighbour.txt": "unseen"})
        commit_all(root)
        async with session(root) as shell:
            text = await shell.ok(
                "echo b > b.txt; git add -A; git commit -qm b; mktemp; ! cat ../neighbour.txt"
            )
        assert "unseen" not in text
        assert sorted(os.listdir(folder)) == ["neighbour.txt", "project"] and (root / "b.txt").exists()


async def test_caches_last_per_workspace_and_tmp_does_not(base, outside, session):
    async with session() as shell:
        await shell.ok("mkdir ~/.cache; touch ~/.cache/kept /tmp/lost")
    async with session() as shell:
        await shell.ok("test -e ~/.cache/kept; test ! -e /tmp/lost")
    async with session(outside) as shell:
        await shell.ok("test ! -e ~/.cache/kept")
    assert not list(base.glob("state/handrail/workspaces/*/sessions/*"))


@pytest.mark.parametrize("backend", ["auto", "landlock", "off"])
async def test_the_temporary_folder_is_short_enough_for_sockets(backend, session):
    if backend == "landlock":
        need_landlock(9)
    async with session(sandbox=backend) as shell:
        await shell.ok("python3 -c 'import multiprocessing; multiprocessing.Manager().shutdown()'")


async def test_without_a_private_tmp_commands_are_led_to_tmpdir(base, ws, session):
    need("java")
    async with session(sandbox="landlock") as shell:
        assert "go in $TMPDIR" in (await shell.run(f"mkdir /tmp/{base.name}")).text
        await shell.ok('java -XshowSettings:properties -version 2>&1 | grep -F "java.io.tmpdir = $TMPDIR"')
