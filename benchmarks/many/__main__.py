"""Open many sandboxes. Exits 1 if a limit is missed, an episode fails, or something is left behind."""

import argparse
import os
import platform
import subprocess
import sys
import tempfile

from benchmarks import processes

PARTS = ("opening", "inspect_samples", "ray_workspaces")
# Ray tries an outside address when it starts, so every part gets a network with nothing but loopback.
APART = ["unshare", "--net", *["--map-root-user"] * (os.getuid() != 0), "sh", "-c"]
APART += ['ip link set lo up && exec "$@"', "sh"]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.many", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PART", help=f"any of: {', '.join(PARTS)}")
    parser.add_argument("--count", type=int, default=200, help="samples, and workspaces")
    parser.add_argument("--at-once", type=int, default=20)
    options = parser.parse_args()
    if unknown := set(options.names) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}. Choose from: {', '.join(PARTS)}")
    if not 0 < options.at_once <= options.count:
        parser.error("--at-once must be from 1 to --count")
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}", flush=True)
    processes.adopt_orphans()
    codes = [run_apart(name, options.count, options.at_once) for name in options.names or PARTS]
    return int(any(codes))


def run_apart(name: str, count: int, at_once: int) -> int:
    """Each part has a process of its own, so that what is left over can only be its."""
    with tempfile.TemporaryDirectory(prefix="handrail-many-", dir="/var/tmp") as scratch:
        os.mkdir(f"{scratch}/tmp")
        folders = {
            f"XDG_{kind}_HOME": f"{scratch}/{kind.lower()}" for kind in ("CONFIG", "STATE", "DATA", "CACHE")
        }
        variables = os.environ | folders | {"TMPDIR": f"{scratch}/tmp", "RAY_USAGE_STATS_ENABLED": "0"}
        command = [*APART, sys.executable, "-m", f"benchmarks.many.{name}", scratch, str(count), str(at_once)]
        try:
            return subprocess.run(command, env=variables, stdin=subprocess.DEVNULL).returncode
        finally:
            for pid in processes.descendants():
                processes.kill(pid)


if __name__ == "__main__":
    sys.exit(main())
