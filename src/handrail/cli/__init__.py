"""The `handrail` command."""

import gc
import os
import sys


def main() -> int:
    if sys.platform in ("win32", "cygwin"):
        sys.exit("Handrail does not run on Windows itself. Install WSL2 (`wsl --install`) and run it there.")
    if sys.argv[1:2] == ["exec"] and sys.argv[2:3] not in (["--help"], ["-h"]):
        os._exit(_exec(sys.argv[2:]))
    from handrail.cli.app import run_app

    return run_app(sys.argv[1:])


def _exec(argv: list[str]) -> int:
    """`exec` is timed against a bare shell, so it does without click, early collections and a slow exit."""
    from handrail.cli.code_cache import install

    gc.set_threshold(200_000)
    cache = install()
    from handrail.cli.exec import main as run_exec

    code = run_exec(argv)
    cache.save()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            continue
    return code
