"""Put Handrail under load and faults, and check its invariants. Exits 1 if one is broken."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import processes

SCENARIOS = (
    *("mixed", "sessions", "clients", "lasting", "owner", "supervisor", "servers", "crashes"),
    *("disk", "saving", "apart", "deleted", "swapped", "stalls"),
)
MOUNTING = ("disk", "saving", "apart")
MOST_SECONDS = 1800
MOST_SHOWN = 10


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.load", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SCENARIO", help=f"any of: {', '.join(SCENARIOS)}")
    parser.add_argument("--short", action="store_true", help="small counts, as in CI")
    parser.add_argument("--seed", type=int, default=random.randrange(1_000_000))
    options = parser.parse_args()
    if unknown := set(options.names) - set(SCENARIOS):
        parser.error(f"there is no scenario {min(unknown)}. Choose from: {', '.join(SCENARIOS)}")
    processes.adopt_orphans()
    names = options.names or SCENARIOS
    failed = [name for name in names if not passes(name, options.seed, options.short)]
    if failed:
        again = f"{parser.prog} {' '.join(failed)} --seed {options.seed}{' --short' * options.short}"
        print(f"\nInvariants broke in {len(failed)} of {len(names)} scenarios. To repeat: {again}")
    else:
        print(f"\nAll invariants held in {len(names)} of {len(names)} scenarios (seed {options.seed}).")
    return bool(failed)


def passes(name: str, seed: int, short: bool) -> bool:
    started = time.monotonic()
    # Not in /tmp, which the sandbox replaces.
    with tempfile.TemporaryDirectory(prefix="handrail-load-", dir="/var/tmp") as scratch:
        notes, broken = run_apart(name, seed, short, Path(scratch).resolve())
    print(f"{'BROKEN' if broken else 'ok':6} {name:10} {time.monotonic() - started:5.1f} s")
    for line in notes + [f"! {line}" for line in broken[:MOST_SHOWN]]:
        print(f"       {line}", flush=True)
    if len(broken) > MOST_SHOWN:
        print(f"       ! and {len(broken) - MOST_SHOWN} more")
    return not broken


def run_apart(name: str, seed: int, short: bool, scratch: Path) -> tuple[list[str], list[str]]:
    """Each scenario has a process of its own, so that what is left over can only be its."""
    command = [sys.executable, "-m", "benchmarks.load.scenario", name, str(scratch), str(seed), str(short)]
    if name in MOUNTING:
        command = ["unshare", "--mount", *["--map-root-user"] * (os.getuid() != 0), *command]
    try:
        ended = subprocess.run(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, timeout=MOST_SECONDS
        )
    except subprocess.TimeoutExpired:
        return [], [f"It did not end within {MOST_SECONDS} s."]
    finally:
        for pid in processes.descendants():
            processes.kill(pid)
    if ended.returncode:
        return [], [f"Its process ended with the code {ended.returncode}."]
    notes, broken = json.loads(ended.stdout)
    return notes, broken


if __name__ == "__main__":
    sys.exit(main())
