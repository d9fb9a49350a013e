"""The group of commands. Each is loaded only when it is used."""

import keyword
import os
import sys
from importlib import import_module

import click

from handrail.client.conversation import INTERRUPTED, failure_code
from handrail.core.errors import explained
from handrail.core.version import VERSION
from handrail.core.wording import did_you_mean, visible
from handrail.service.serving import serve_here

COMMANDS = (
    "wrap", "exec", "connect", "mcp", "call", "run", "acp", "tools", "check", "doctor", "history", "undo",
    "redo", "audit", "grants", "trust", "import", "stop", "clean", "completion",
)  # fmt: skip


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if not ctx.resilient_parsing:
                ctx.fail(f"There is no command `{visible(cmd_name)}`.{did_you_mean(cmd_name, COMMANDS)}")
            return None
        name = f"{cmd_name}_" if keyword.iskeyword(cmd_name) else cmd_name
        command: click.Command = getattr(import_module(f"handrail.cli.{name}"), name)
        return command


@click.group(
    cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(VERSION, message="handrail %(version)s")
def app() -> None:
    """A coding agent's tools inside one boundary: one policy, a kernel sandbox, and undo."""


def run_app(argv: list[str]) -> int:
    """Whatever goes wrong ends in one message. HANDRAIL_DEBUG=1 shows the traceback instead."""
    try:
        code = app.main(argv, prog_name="handrail", standalone_mode=False)
        sys.stdout.flush()
        if callable(code):
            return serve_here(code, argv)
    except click.ClickException as error:
        error.show()
        return max(failure_code(argv), error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        return INTERRUPTED
    except BrokenPipeError:
        # The reader has had enough. Without this, Python complains while it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        if os.environ.get("HANDRAIL_DEBUG"):
            raise
        click.echo(f"handrail: {visible(explained(error))}", err=True)
        return failure_code(argv)
    return code if isinstance(code, int) else 0
