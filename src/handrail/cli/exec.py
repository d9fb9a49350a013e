"""`handrail exec`: a person's call of `bash`, on their own streams."""

import os
import shlex
from dataclasses import dataclass, replace

import click

from handrail.cli.exec_preview import show_preview, wanted
from handrail.cli.options import Options, session_options
from handrail.client.conversation import OWN_FAILURE
from handrail.core.effects import Execute
from handrail.core.offload import offload
from handrail.core.ports.shell import Attachment
from handrail.core.result import Result, Status
from handrail.core.wording import count
from handrail.service.client import Client
from handrail.service.pool import SessionPool
from handrail.service.serving import Work, require_own_umask
from handrail.session.opening import with_workspace_links
from handrail.session.session import Session

DENIED = 126
_USAGE = "Use `handrail exec -- PROGRAM ARGS` or `handrail exec -c 'SCRIPT'`."


@click.command("exec", context_settings={"allow_interspersed_args": False})
@click.option("-c", "script", metavar="SCRIPT", help="Run a bash script.")
@click.option("--preview", is_flag=True, help="Run on an overlay, show the diff, and offer to apply it.")
@click.option("--yes", is_flag=True, help="Apply the preview without asking, if the command succeeds.")
@click.option("--no-undo", is_flag=True, help="Let it destroy files that undo cannot save.")
@click.argument("argv", metavar="[-- PROGRAM ARGS...]", nargs=-1)
@session_options
def exec(
    options: Options, argv: tuple[str, ...], script: str | None, preview: bool, yes: bool, no_undo: bool
) -> Work:
    """Run a command in the sandbox.

    Deny rules hold, and `handrail undo` reverses it. The exit code is the command's, or 126 if it was
    denied, or 125 if Handrail failed.
    """
    if argv and script is not None:
        raise click.UsageError(f"Give a program or -c, not both. {_USAGE}")
    if not argv and script is None:
        raise click.UsageError(f"There is nothing to run. {_USAGE}")
    if yes and not preview:
        raise click.UsageError("--yes applies a preview. Add --preview, or leave it out.")
    if no_undo and preview:
        raise click.UsageError("A preview destroys nothing. Leave out --no-undo or --preview.")
    return ExecRequest(
        options, shlex.join(argv) if script is None else script, argv, preview, yes, no_undo
    ).serve


@dataclass(frozen=True)
class ExecRequest:
    options: Options
    command: str
    argv: tuple[str, ...]
    preview: bool
    yes: bool
    no_undo: bool

    def serve(self, client: Client, pool: SessionPool) -> int:
        if self.preview:
            require_own_umask(client)
        options = self.options.of(client)
        workspace, loaded = options.workspace, options.load(client.environment.variables)
        client.environment = with_workspace_links(client.environment, options.root, workspace)
        client.tell(*loaded.notices)
        loaded = replace(loaded, notices=())
        return pool.run(workspace, loaded, client, lambda session: self._run(session, client))

    async def _run(self, session: Session, client: Client) -> int:
        await offload(session.history.recover, slow=not session.runner.is_started)
        attachment = self._attachment(session.workspace, client)
        call = session.new_call("bash", attachment.arguments, by_person=True, attachment=attachment)
        result = await session.pipeline.call(call)
        if (code := report(result, client)) is not None:
            return code
        code = int(result.data["exit_code"])
        if self.preview and (changes := show_preview(result, client)):
            if not await wanted(session.shell.previewed(), code, self.yes, client):
                return code
            applying = session.new_call("apply_preview", {"title": _as_text(call.plan.title)}, by_person=True)
            if (failure := report(await session.pipeline.call(applying), client)) is not None:
                return failure
            client.tell(f"Applied {count(changes, 'change')}. `handrail undo` takes it back.")
        return code

    def _attachment(self, workspace: str, client: Client) -> Attachment:
        folder = client.folder_in(workspace)
        arguments: dict[str, object] = {"command": _as_text(self.command)}
        if folder != workspace:
            arguments["cwd"] = _as_text(os.path.relpath(folder, workspace))
        if self.preview:
            arguments["preview"] = True
        if self.no_undo:
            arguments["escalate"] = {"no_undo": True}
        return Attachment(client, Execute(self.command, folder, self.argv, self.preview), arguments)


def _as_text(typed: str) -> str:
    return typed.encode(errors="surrogateescape").decode(errors="backslashreplace")


def report(result: Result, client: Client) -> int | None:
    """Tell what the result says. Gives an exit code if the call failed."""
    client.tell(*result.text.split("\n\n"))
    return None if result.ok else DENIED if result.status is Status.DENIED else OWN_FAILURE
