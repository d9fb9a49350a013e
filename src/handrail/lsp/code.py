"""What the code tools ask of the servers."""

import asyncio
import stat
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from handrail.core.errors import Denied, Failed, HandrailError, Invalid, TimedOut
from handrail.core.offload import offload
from handrail.core.paths import Target, is_within
from handrail.core.ports.code import Action, LineRange, Location, Proposal, Spot
from handrail.core.result import Result, Status
from handrail.core.view import WorkspaceView
from handrail.core.wording import did_you_mean, listed, one_line
from handrail.lsp.actions import actions_at, operations_of_action, remark_on, resolved, title_of
from handrail.lsp.checking import Check, Findings, Occasion, is_visible
from handrail.lsp.connection import understanding
from handrail.lsp.edits import Rehearsal, edited_files, operations_of
from handrail.lsp.framing import Json
from handrail.lsp.known import extension_of
from handrail.lsp.lifecycle import ServerLifecycle
from handrail.lsp.pool import Pool
from handrail.lsp.report import ON_REQUEST, DiagnosticsReport
from handrail.lsp.server import LanguageServer
from handrail.lsp.symbols import ask_about, files_naming, locations

_REGISTERING_SECONDS = 1
"""How long to listen for a method that a server has not offered yet."""


class ServedCode:
    """Implements `Code`."""

    def __init__(self, pool: Pool, view: WorkspaceView) -> None:
        self._pool = pool
        self._view = view

    async def diagnostics(self, target: Target) -> Result:
        found = self._view.stat(target)
        is_folder = bool(found and stat.S_ISDIR(found.st_mode))
        lifecycles = await self._lifecycles_under(target) if is_folder else await self._lifecycles_for(target)
        paths, folder = ([], target.path) if is_folder else ([target.path], "")
        settings = self._pool.settings

        async def check(lifecycle: ServerLifecycle) -> Findings:
            seconds = min(settings.wait, settings.timeout) if lifecycle.unresponsive else settings.timeout
            return await Check(lifecycle, self._view, paths, folder).run(seconds, Occasion.ON_REQUEST)

        report = DiagnosticsReport(self._pool.project, await asyncio.gather(*map(check, lifecycles)), {})
        if is_folder:
            return report.on_folder(target.path)
        return report.on_files({target.path: [lifecycle.name for lifecycle in lifecycles]}, ON_REQUEST)

    async def definition(self, spot: Spot) -> list[Location]:
        return await self._locate("textDocument/definition", spot, {})

    async def references(self, spot: Spot) -> list[Location]:
        return await self._locate("textDocument/references", spot, {"context": {"includeDeclaration": True}})

    async def rename(self, spot: Spot, new_name: str) -> Proposal:
        method = "textDocument/rename"
        async with self._using(await self._offering(method, spot.target)) as server:

            async def ask() -> list[Json]:
                return operations_of(await ask_about(server, method, spot, {"newName": new_name}) or {})

            proposal = await self._proposal(server, ask)
        changed = {change.target.path for change in proposal.changes}
        left = [target.shown for target in await self.naming(spot) if target.path not in changed]
        remark = f"The old name is still in {listed(left)}, perhaps for something else." if left else ""
        return replace(proposal, remark=remark)

    async def naming(self, spot: Spot) -> list[Target]:
        project = self._pool.project
        self._check_file(spot.target)
        extensions = {each for spec in self._pool.expected_for(spot.target.path) for each in spec.extensions}
        if not extensions:
            raise self._unserved(spot.target)
        await project.refresh()

        def search() -> list[Target]:
            paths = (path for path, _ in files_naming(project, extensions, spot))
            return [self._view.resolve(path) for path in paths if is_visible(self._view, path)]

        return await offload(search)

    async def actions(self, lines: LineRange) -> list[Action]:
        return [
            Action(title_of(action), one_line(action.get("kind") or "command", 60), lifecycle.name)
            for lifecycle, action in await self._all_actions(lines)
        ]

    async def action(self, lines: LineRange, title: str) -> Proposal:
        offered = await self._all_actions(lines)
        lifecycle = next((lifecycle for lifecycle, action in offered if title_of(action) == title), None)
        if lifecycle is None:
            hint = did_you_mean(title, [title_of(action) for _, action in offered])
            raise Failed(f"No action there has the title `{title}` now.{hint} List them with code_actions.")
        action: Json = {}
        async with self._using(lifecycle) as server:

            async def ask() -> list[Json]:
                nonlocal action
                chosen = [each for each in await actions_at(server, lines) if title_of(each) == title]
                action = await resolved(server, chosen[0]) if chosen else {}
                return await operations_of_action(server, action)

            return replace((await self._proposal(server, ask)), remark=remark_on(action))

    async def restart(self, name: str | None) -> Result:
        pool = self._pool
        await pool.look_again()
        if name and name not in pool.servers and name not in pool.choices.configured:
            used = f"In use: {listed(list(pool.servers))}." if pool.servers else "None has started yet."
            raise Invalid(f"No language server named `{name}` is in use. {used}")
        if name in pool.choices.configured:
            pool.named(name, pool.choices.configured[name])
        lifecycles = [pool.servers[name]] if name else list(pool.servers.values())

        async def restart(lifecycle: ServerLifecycle) -> Result:
            await lifecycle.stop()
            try:
                async with self._using(lifecycle):
                    return Result(f"Restarted {lifecycle.name}.")
            except HandrailError as error:
                return error.to_result()

        results = await asyncio.gather(*map(restart, lifecycles))
        lines = [result.text for result in results]
        text = "\n".join(lines) or "No language server has started yet. One starts when a file needs it."
        return Result(text, status=Status.OK if all(result.ok for result in results) else Status.FAILED)

    async def _lifecycles_for(self, target: Target) -> list[ServerLifecycle]:
        self._check_file(target)
        await self._pool.insist_on([extension_of(target.path)])
        if lifecycles := self._pool.serving(target.path):
            return lifecycles
        raise self._unserved(target)

    def _check_file(self, target: Target) -> None:
        found = self._view.stat(target)
        if found is None:
            raise self._view.missing(target)
        if stat.S_ISDIR(found.st_mode):
            raise Invalid(f"{target.shown} is a folder. Name a file.")
        if not is_visible(self._view, target.named):
            raise Failed(f"{target.shown} is withheld from language servers by the rules on reading.")

    def _unserved(self, target: Target) -> HandrailError:
        if objection := self._pool.objection_for(target.path):
            return Denied(objection)
        advice = self._pool.choices.advice(extension_of(target.path))
        return Failed(
            f"There is no language server for {target.shown}, so its problems are unknown. {advice}"
        )

    async def _lifecycles_under(self, folder: Target) -> list[ServerLifecycle]:
        pool = self._pool
        await pool.project.refresh()
        extensions = [
            extension
            for extension in sorted(pool.choices.extensions)
            if any(is_within(path, folder.path) for path in pool.project.files([extension]))
        ]
        await pool.insist_on(extensions)
        lifecycles = {lifecycle.name: lifecycle for each in extensions for lifecycle in pool.serving(each)}
        if not lifecycles:
            raise Failed(f"No language server covers a file in {folder.shown}. Name a file to learn why.")
        return list(lifecycles.values())

    @asynccontextmanager
    async def _using(self, lifecycle: ServerLifecycle) -> AsyncIterator[LanguageServer]:
        seconds = self._pool.settings.timeout
        try:
            async with asyncio.timeout(seconds):
                with understanding(lifecycle.name):
                    yield await lifecycle.server()
        except TimeoutError:
            lifecycle.doubt()
            raise TimedOut(
                f"{lifecycle.name} did not answer in {seconds:g} s. Try again, or lsp_restart."
            ) from None

    async def _offering(self, method: str, target: Target) -> ServerLifecycle:
        lifecycles = await self._lifecycles_for(target)
        problem: HandrailError | None = None
        for patience in (0, _REGISTERING_SECONDS):
            for lifecycle in lifecycles:
                try:
                    async with self._using(lifecycle) as server:
                        if await _offers(server, method, patience):
                            return lifecycle
                except HandrailError as error:
                    problem = problem or error
            if problem:
                raise problem
        names = listed([lifecycle.name for lifecycle in lifecycles])
        raise Failed(f"{method} is not offered by {names}. Use grep and edit instead.")

    async def _locate(self, method: str, spot: Spot, params: Json) -> list[Location]:
        async with self._using(await self._offering(method, spot.target)) as server:
            reply = await ask_about(server, method, spot, params)
            return await offload(lambda: locations(server.project, self._view, reply))

    async def _all_actions(self, lines: LineRange) -> list[tuple[ServerLifecycle, Json]]:
        """One server's failure is told only if the others have nothing."""
        found: list[tuple[ServerLifecycle, Json]] = []
        problem: HandrailError | None = None
        for lifecycle in await self._lifecycles_for(lines.target):
            try:
                async with self._using(lifecycle) as server:
                    found += ((lifecycle, action) for action in await actions_at(server, lines))
            except HandrailError as error:
                problem = problem or error
        if problem and not found:
            raise problem
        return found

    async def _proposal(self, server: LanguageServer, ask: Callable[[], Awaitable[list[Json]]]) -> Proposal:
        project, documents = server.project, server.documents
        began = await project.subscribe()
        await server.catch_up()
        operations = await ask()
        closed = [path for path, _ in edited_files(operations) if path not in documents.open]
        # A server counts a BOM, or a legacy character, in its own way unless we give it the text.
        if odd := await offload(
            lambda: [
                path for path in closed if (source := project.source_or_none(path)) and not source.is_plain
            ]
        ):
            for path in odd:
                await server.open(path)
            operations = await ask()
        proposal = await offload(lambda: Rehearsal(self._view).propose(operations))
        await project.refresh()
        changed = began.take()
        for path, version in edited_files(operations):
            file = documents.open.get(path)
            if path in changed or (file and version and version != file.version):
                name = self._view.resolve(path).shown
                raise Failed(f"Not changed: the server's edit is for an older version of {name}. Try again.")
        return proposal


async def _offers(server: LanguageServer, method: str, patience: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(patience):
            while not server.capabilities.offers(method):
                await server.connection.news()
    return bool(server.capabilities.offers(method))
