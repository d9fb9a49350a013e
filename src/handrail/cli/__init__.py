"""The `handrail` command. `wrap`, `exec` and `mcp` go to the service, with next to nothing loaded."""

import os
import sys

SERVED = ("wrap", "exec", "mcp")


def main() -> int:
    argv = sys.argv[1:]
    if sys.platform in ("win32", "cygwin"):
        sys.exit("Handrail does not run on Windows itself. Install WSL2 (`wsl --install`) and run it there.")
    if sys.getfilesystemencoding() != "utf-8" and "utf8" not in sys._xoptions:
        # Names, arguments and output are UTF-8 in any locale, and Python can be told so only as it starts.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    if sys.platform == "linux" and argv and argv[0] in SERVED and argv[1:2] not in (["-h"], ["--help"]):
        from handrail.client.conversation import ask_service

        if (code := ask_service(argv)) is not None:
            os._exit(code)
    from handrail.cli.app import run_app

    return run_app(argv)
