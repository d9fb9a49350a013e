import os
import select
import subprocess
import sys
import termios


class Terminal:
    """`handrail exec` as the foreground process of a terminal."""

    def __init__(self, ws, *arguments):
        self.master, self.slave = os.openpty()
        termios.tcsetwinsize(self.slave, (24, 80))
        self.modes = termios.tcgetattr(self.slave)
        self.screen = b""
        log_in = "import os, sys; os.login_tty(os.dup(0)); os.execvp(sys.argv[1], sys.argv[1:])"
        command = [sys.executable, "-c", log_in, *arguments]
        self.process = subprocess.Popen(command, cwd=ws, stdin=self.slave)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)

    def type(self, keys, expect=""):
        os.write(self.master, keys.encode())
        while expect.encode() not in self.screen:
            assert select.select([self.master], [], [], 30)[0], self.screen
            self.screen += os.read(self.master, 4096)
        self.screen = self.screen.partition(expect.encode())[2] if expect else self.screen
