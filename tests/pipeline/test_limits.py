"""Each limit, at its real size, in a process that has far less memory than the input would fill."""

import json
import os
import resource
import subprocess
from contextlib import contextmanager

import pytest

from handrail import Toolbox
from support import HANDRAIL, write_files

MIB = 1024 * 1024
MEMORY = 320 * MIB


class Capped:
    """A `handrail call` session."""

    def __init__(self, process):
        self._process = process

    def call(self, tool, **arguments):
        return self.send([json.dumps({"tool": tool, "arguments": arguments}).encode()])

    def send(self, pieces):
        self._process.stdin.writelines([*pieces, b"\n"])
        self._process.stdin.flush()
        return json.loads(self._process.stdout.readline())


@pytest.fixture
def capped(ws, base):
    @contextmanager
    def session(config=""):
        (base / "limits.toml").write_text(config)
        command = [HANDRAIL, "call", "--mode", "accept_edits", "--config", base / "limits.toml"]
        with subprocess.Popen(command, cwd=ws, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            resource.prlimit(process.pid, resource.RLIMIT_DATA, (MEMORY, MEMORY))
            yield (box := Capped(process))
            assert box.call("bash", command="echo still here")["text"].startswith("still here")

    return session


def assert_names(result, status, *words):
    assert result["status"] == status, result["text"][:500]
    assert all(word in result["text"] for word in words), result["text"][-500:]


def sparse_text_file(path, size):
    path.write_text("a line of text\n" * 10_000)
    os.truncate(path, size)


@pytest.mark.parametrize("megabytes", [33, 400])
def test_arguments(ws, capped, megabytes):
    with capped() as box:
        start = b'{"tool": "write", "arguments": {"path": "a", "content": "'
        result = box.send([start, *[b"x" * MIB] * megabytes, b'"}}'])
    assert_names(result, "invalid", "32 MiB", "limits.argument_bytes")
    assert not (ws / "a").exists()


def test_arguments_of_millions_of_small_values(capped):
    with capped() as box:
        result = box.send([b'{"tool": "todo_write", "arguments": {"todos": [', b"{}," * (10 * MIB), b"{}]}}"])
    assert_names(result, "invalid", "limits.argument_values")


@pytest.mark.parametrize("levels", [65, 100_000])
def test_depth(capped, levels):
    with capped() as box:
        result = box.send([b'{"tool": "ls", "arguments": {"path": ', b"[" * levels, b"]" * levels, b"}}"])
    assert_names(result, "invalid", "limits.argument_depth")


@pytest.mark.parametrize("megabytes", [1, 30])
def test_command(ws, capped, megabytes):
    with capped() as box:
        result = box.call("bash", command="touch ran;" + "true && " * (megabytes * MIB // 8))
    assert_names(result, "invalid", "1 MiB", "limits.command_bytes")
    assert not (ws / "ran").exists()


@pytest.mark.parametrize("size", [64 * MIB + 1, 4096 * MIB])
def test_a_file_to_edit(ws, capped, size):
    sparse_text_file(ws / "big", size)
    patch = "*** Begin Patch\n*** Update File: big\n@@\n+more\n*** End Patch"
    with capped("[history]\nenabled = false") as box:
        for result in (
            box.call("edit", path="big", old_string="a", new_string="b"),
            box.call("multi_edit", path="big", edits=[{"old_string": "a", "new_string": "b"}]),
            box.call("write", path="big", content="b"),
            box.call("apply_patch", patch=patch),
        ):
            assert_names(result, "failed", "64 MiB", "limits.edit_bytes")
    assert (ws / "big").stat().st_size == size


def test_a_page_of_a_file_of_any_size(ws, capped):
    sparse_text_file(ws / "big", 4096 * MIB)
    with capped("[history]\nenabled = false") as box:
        page = box.call("read", path="big", limit=5000)
    assert page["text"].count("a line of text") == 2000
    assert_names(page, "ok", "offset=2001", "limits.read_lines")


@pytest.mark.parametrize(("tool", "pattern"), [("grep", "hit"), ("glob", "*")])
def test_hits(ws, capped, tool, pattern):
    write_files(ws, {f"f{number}": "hit\n" for number in range(2100)})
    with capped("[history]\nenabled = false") as box:
        usual, most = box.call(tool, pattern=pattern), box.call(tool, pattern=pattern, limit=2000)
        beyond = box.call(tool, pattern=pattern, limit=10**9)
    assert [len(result["text"].split("\n\n")[0].split()) for result in (usual, most)] == [100, 2000]
    assert_names(usual, "ok", "100", "limit")
    assert_names(beyond, "invalid", "2,000", "limits.search_hits_most")


def test_a_results_text(ws, capped):
    write_files(ws, {"wide": f"{'hit ' * 50}\n" * 3000})
    with capped() as box:
        result = box.call("grep", pattern="hit", limit=2000)
    assert len(result["text"]) <= 50_000
    assert_names(result, "ok", "limits.result_characters")


def test_a_commands_output(capped):
    with capped() as box:
        result = box.call("bash", command=f"yes {'x' * 200} | head -c {400 * MIB}; echo the end")
        assert 255 * MIB < os.path.getsize(result["data"]["output_file"]) <= 256 * MIB
    assert len(result["text"]) <= 50_000
    assert_names(result, "ok", "the end", "limits.output_bytes")


def test_the_history(ws, capped):
    with open(ws / "huge", "wb") as file:
        os.posix_fallocate(file.fileno(), 0, 2049 * MIB)
    with capped() as box:
        result = box.call("bash", command="rm huge")
    assert_names(result, "ok", "huge", "2 GiB", "history.max_bytes")
    assert (ws / "huge").exists()


@pytest.mark.parametrize(
    ("setting", "tool", "arguments"),
    [
        ("argument_bytes = 100", "write", {"path": "new", "content": "x" * 200}),
        ("argument_depth = 2", "ls", {"path": [[[1]]]}),
        ("argument_values = 20", "ls", {"path": [1] * 30}),
        ("command_bytes = 100", "bash", {"command": "true " * 30}),
        ("edit_bytes = 100", "write", {"path": "lines", "content": ""}),
        ("read_lines = 5", "read", {"path": "lines", "limit": 10}),
        ("search_hits_most = 200", "grep", {"pattern": "hit", "limit": 201}),
        ("result_characters = 1000", "grep", {"pattern": "hit"}),
        ("output_bytes = 1000", "bash", {"command": "seq 100000"}),
    ],
)
async def test_a_limit_can_be_set(ws, setting, tool, arguments):
    write_files(ws, {"lines": "a hit\n" * 300})
    name, value = setting.split(" = ")
    async with Toolbox(ws, mode="accept_edits", settings={"limits": {name: int(value)}}) as box:
        assert f"limits.{name}" in (await box.call(tool, arguments)).text
