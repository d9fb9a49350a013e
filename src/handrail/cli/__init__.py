"""The `handrail` command."""

import sys


def main() -> int:
    # `exec` is timed against a bare shell, so it starts without click.
    if sys.argv[1:2] == ["exec"] and sys.argv[2:3] not in (["--help"], ["-h"]):
        from handrail.cli.exec import main as run_exec

        return run_exec(sys.argv[2:])
    from handrail.cli.app import run_app

    return run_app(sys.argv[1:])
