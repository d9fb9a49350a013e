import termios

from support import HANDRAIL
from terminal import Terminal

AGENT = "trap 'echo back $(stty size)' CONT; trap 'exit 7' INT; echo up $((6 * 7)); while :; do read; done"


def test_ctrl_z_gives_the_users_shell_back_and_fg_the_agent(ws, home):
    with Terminal(ws, "env", "PS1=ready>", "bash", "--norc", "--noediting") as terminal:
        terminal.type("", expect="ready>")
        (ws / "agent.sh").write_text(AGENT)
        terminal.type(f"{HANDRAIL} wrap -- bash agent.sh\r", expect="up 42")
        terminal.type("\x1a", expect="Stopped")
        assert termios.tcgetattr(terminal.slave) == terminal.modes
        termios.tcsetwinsize(terminal.slave, (30, 100))
        terminal.type("fg\r", expect="agent.sh")
        terminal.type("\r", expect="back 30 100")
        terminal.type("\x03", expect="changed no file")
        terminal.type("echo code $?\r", expect="code 7")
