"""The generator of macOS profiles. These tests read profiles; none runs under Seatbelt."""

import re
import subprocess
import sys

import pytest

from handrail.core.paths import is_within
from handrail.core.ports.sandbox import Masks
from handrail.sandbox.backends.seatbelt import write_profile
from handrail.sandbox.layout import Layout, Profile
from support import write_files

TOKEN = re.compile(r'#?"(?:[^"\\]|\\.)*"|[()]|[^\s()]+')


def parse(profile):
    stack = [[]]
    for token in TOKEN.findall(profile):
        if token == "(":
            stack.append([])
        elif token == ")":
            stack[-2].append(stack.pop())
        else:
            text = re.sub(r"\\(.)", lambda found: found[1].replace("n", "\n"), token[1:-1])
            stack[-1].append(text if token.startswith('"') else token)
    [rules] = stack
    return rules


def matches(condition, subject):
    kind, *parts = condition
    if kind == "require-all":
        return all(matches(part, subject) for part in parts)
    if kind == "require-not":
        return not matches(parts[0], subject)
    if kind == "sysctl-name-prefix":
        return subject.startswith(parts[0])
    return is_within(subject, parts[0]) if kind == "subpath" else parts[-1] == subject


def allows(profile, operation, subject):
    """As Seatbelt decides: by the last rule that matches."""
    for verdict, *parts in reversed(parse(profile)):
        names = [part for part in parts if isinstance(part, str)]
        conditions = [part for part in parts if isinstance(part, list)]
        named = any(
            name in ("default", operation) or operation.startswith(name.partition("*")[0]) for name in names
        )
        if named and (not conditions or any(matches(each, str(subject)) for each in conditions)):
            return verdict == "allow"
    raise AssertionError("the profile has no default")


def test_a_profile_says_what_the_spec_says(spec_for, base, outside):
    ws = base / 'w"s\\ (allow default)\n'
    write_files(ws, {"a": "", "sub/.env": "", ".git/config": "", ".state/grants": ""})
    spec = spec_for(workspace=ws, state=ws / ".state", host_ports=(5432,))
    masks = Masks(frozenset({f"{ws}/sub/.env"}), frozenset({f"{ws}/.git/config"}), frozenset({f"{ws}/.git"}))
    normal = write_profile(Layout(spec, Profile()), masks, [3128])
    expected = {
        ws / "a": (True, True),
        ws / "sub/.env": (False, False),
        ws / ".git/config": (True, False),
        ws / ".git/index": (True, True),
        ws / ".state/grants": (False, False),
        ws / ".state/home/cache": (True, True),
        ws / ".state/outputs/1": (True, False),
        outside / "private.txt": (False, False),
        "/usr/bin/env": (True, False),
    }
    operations = ("file-read-data", "file-write-data")
    assert {path: tuple(allows(normal, name, path) for name in operations) for path in expected} == expected
    assert not allows(normal, "file-write-unlink", ws / ".git") and not allows(
        normal, "file-write-unlink", ws / "sub"
    )
    assert [allows(normal, "network-outbound", f"localhost:{port}") for port in (3128, 5432, 22)] == [
        True,
        True,
        False,
    ]

    read_only = write_profile(Layout(spec, Profile(read_only=True)), masks, [3128])
    assert allows(read_only, "file-read-data", ws / "a") and not allows(
        read_only, "file-write-data", ws / "a"
    )
    assert "allow network" not in read_only

    widened = write_profile(Layout(spec, Profile(write_all=True, read=(f"{ws}/sub/.env",))), masks, [])
    assert allows(widened, "file-write-data", outside / "new") and allows(
        widened, "file-read-data", ws / "sub/.env"
    )
    assert not any(allows(widened, "file-write-data", ws / name) for name in ("sub/.env", ".state/grants"))


def test_the_machine_can_be_asked_about_but_other_processes_cannot(spec_for):
    profile = write_profile(Layout(spec_for(), Profile()), Masks(), [3128])
    told = ["hw.ncpu", "hw.optional.arm64", "kern.osrelease", "kern.argmax", "sysctl.proc_translated"]
    kept = ["kern.procargs", "kern.procargs2", "kern.proc.all", "kern.proc.pid.1", "net.inet.tcp.pcblist"]
    assert [name for name in told + kept if allows(profile, "sysctl-read", name)] == told
    assert [allows(profile, "process-info-pidinfo", whose) for whose in ("same-sandbox", "others")] == [
        True,
        False,
    ]


@pytest.mark.parametrize("read_only", [False, True])
def test_certificates_can_be_checked_only_where_there_is_a_network(spec_for, read_only):
    profile = write_profile(Layout(spec_for(), Profile(read_only=read_only)), Masks(), [3128])
    assert allows(profile, "mach-lookup", "com.apple.trustd.agent") is not read_only
    assert not allows(profile, "mach-lookup", "com.apple.SecurityServer")


@pytest.mark.parametrize("listing", ["", "os.listdir = lambda path: os.stat('')"], ids=["listed", "unlisted"])
@pytest.mark.parametrize("limit", [2**63 - 1, -1])
def test_descriptors_are_closed_where_open_files_have_no_limit(limit, listing):
    code = f"""
import os, sys
sys.platform, os.sysconf, listdir = "darwin", lambda name: {limit}, os.listdir
from handrail.sandbox.supervisor import wire
for fd in (20, 21, 200):
    os.dup2(1, fd)
{listing}
wire.close_from(21)
print(*(fd for fd in listdir("/dev/fd") if int(fd) >= 20))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "20\n"


def test_its_path_loads_nothing_that_only_linux_has():
    code = """
import sys
sys.platform = "darwin"
import handrail.sandbox.backends.seatbelt, handrail.sandbox.supervised, handrail.sandbox.supervisor.init
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "handrail.sandbox.supervisor.spawner" in loaded
    assert not {"ctypes", "handrail.sandbox.supervisor.kernel"}.intersection(loaded)
