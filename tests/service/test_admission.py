"""A caller on the socket acts as the person, so only the person may be one."""

import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from handrail.service.control import describe_service
from support import HANDRAIL, need, need_backend, need_landlock, run_cli, unavailable, write_files

# A client that skips its own checks, and knows the socket and the proof.
BOLD_CLIENT = """
import socket, sys
with socket.socket(socket.AF_UNIX) as connection:
    connection.connect(sys.argv[1])
    try:
        connection.sendall(sys.argv[2].encode())
        print("greeted" if connection.recv(100) else "refused")
    except ConnectionError:
        print("refused")
"""
READ_ONLY = """
import os, sys
from handrail.sandbox.supervisor import landlock
grants = [("/", "read"), ("/dev/null", "use"), (os.environ["XDG_STATE_HOME"], "write")]
landlock.restrict(1, grants, None, False)
os.execv(sys.argv[1], sys.argv[1:])
"""


@pytest.fixture
def address(ws):
    assert run_cli("exec", "--", "true", cwd=ws).returncode == 0
    service = describe_service()
    return service["socket"], os.readlink(f"/proc/{service['pid']}/fd/3").partition(":")[2][:32]


def knock(address, *wrapper, python=sys.executable):
    return subprocess.run([*wrapper, python, "-c", BOLD_CLIENT, *address], capture_output=True, text=True)


def test_only_a_client_with_the_proof_is_greeted(address):
    assert knock(address).stdout == "greeted\n"
    assert knock((address[0], "0" * 32)).stdout == "refused\n"


@pytest.mark.parametrize(
    "wrapper",
    ["unshare --user", "unshare --user --net", "bwrap --dev-bind / /", "setpriv --no-new-privs"],
)
def test_a_client_that_is_confined_in_another_way_is_refused(address, wrapper):
    need_backend()
    need(wrapper.split()[0])
    assert knock(address, *wrapper.split()).stdout == "refused\n"


def test_another_user_is_refused_even_where_the_folders_let_them_in(address, base):
    if os.geteuid():
        unavailable("a second user")
    need("setpriv", "/usr/bin/python3")
    stranger = ("setpriv", "--reuid=54321", "--regid=54321", "--clear-groups")
    assert "PermissionError" in knock(address, *stranger, python="/usr/bin/python3").stderr
    subprocess.run(["chmod", "-R", "a+rwX", base], check=True)
    assert knock(address, *stranger, python="/usr/bin/python3").stdout == "refused\n"


@pytest.mark.parametrize("backend", ["native", "bubblewrap", "landlock"])
def test_no_command_is_served_whatever_the_rules_open(ws, base, address, backend):
    need_backend(backend)
    write_files(ws, {"knock.py": f"import sys; sys.argv[1:] = {address}{BOLD_CLIENT}"})
    rules = [
        f"write({os.path.dirname(address[0])}/**)",
        f"net(unix:{address[0]})",
        f"net(unix:{base}/other.sock)",
    ]
    flags = [word for rule in rules for word in ("--allow", rule)]
    # On older kernels, a rule that opens one socket to Landlock opens all.
    with socket.socket(socket.AF_UNIX) as other:
        other.bind(f"{base}/other.sock")
        done = run_cli("exec", "--sandbox", backend, *flags, "--", "python3", "knock.py", cwd=ws)
    assert done.stdout == "refused\n" or "connection.connect(" in done.stderr


def test_the_service_is_no_way_out_of_a_sandbox_that_is_only_landlock(ws):
    """That shows in no file of /proc. The two clients differ in nothing else."""
    need_landlock(1)
    need("setpriv")
    touch = [HANDRAIL, "exec", "--sandbox", "off", "--", "touch"]
    subprocess.run(["setpriv", "--no-new-privs", *touch, "free"], cwd=ws, check=True)
    confined = ["setpriv", "--no-new-privs", sys.executable, "-c", READ_ONLY, *touch, "escaped"]
    done = subprocess.run(confined, cwd=ws, capture_output=True, text=True)
    assert os.listdir(ws) == ["free"] and "touch: cannot touch" in done.stderr


def test_a_client_in_another_cgroup_is_refused(address):
    hierarchies = [
        line.split()[1] for line in Path("/proc/mounts").read_text().splitlines() if " cgroup2 " in line
    ]
    own = Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip()
    if not hierarchies or not os.access(hierarchies[0] + own, os.W_OK):
        pytest.skip("no cgroup can be made here")
    group = tempfile.mkdtemp(prefix="handrail-", dir=hierarchies[0] + own)
    try:
        enter = ("sh", "-c", f'echo $$ > {group}/cgroup.procs && exec "$@"', "sh")
        assert knock(address, *enter).stdout == "refused\n"
    finally:
        os.rmdir(group)
