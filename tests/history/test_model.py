"""Random calls, jobs, a person's edits, undos and redos pass through exactly the trees that were seen.

For a longer search, set HANDRAIL_TEST_SEEDS to a range such as 100-400.
"""

import asyncio
import os
import random
import runpy
import shutil
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from handrail import Toolbox
from support import bash, need_backend, snapshot, until, write_files

ACTOR = Path(__file__).with_name("actor.py")
actor = SimpleNamespace(**runpy.run_path(str(ACTOR)))
SEEDS = range(*map(int, os.environ.get("HANDRAIL_TEST_SEEDS", "0-3").split("-")))
MOVES = 25


class Model:
    """Commands and tools keep to work/. The person also has mine/, which no undo may touch."""

    def __init__(self, box, chance, listens):
        self.box, self.ws, self.chance, self.listens = box, box.workspace, chance, listens
        self.pick = actor.Picker(chance, f"{self.ws}/work")
        self.mine = snapshot(self.ws / "mine")
        self.undoable, self.redoable = [], []
        """The trees that plain undos and redos lead to, the next one last."""
        self.after_step = {0: self.tree()}

    def tree(self):
        return {name: (mode, hash(held)) for name, (mode, held) in snapshot(self.ws / "work").items()}

    async def newest(self):
        result = await self.box.call("history", {"limit": 1})
        assert result.ok, result.text
        return steps[0]["id"] if (steps := result.data["steps"]) else 0

    async def note(self):
        assert snapshot(self.ws / "mine") == self.mine
        assert self.after_step.setdefault(await self.newest(), self.tree()) == self.tree()

    @asynccontextmanager
    async def one_call(self):
        before, step = self.tree(), await self.newest()
        yield
        if await self.newest() != step:
            self.undoable, self.redoable = [*self.undoable, before], []

    def forget_order(self):
        self.undoable, self.redoable = [], []

    async def run(self, *plan, **options):
        words = (word or str(self.chance.getrandbits(32)) for word in plan)
        result = await bash(self.box, f"python -IS actor.py {' '.join(words)}", **options)
        print(result.text)
        assert result.ok and not result.data.get("exit_code")
        return result

    @asynccontextmanager
    async def held_at_gate(self):
        def has_arrived():
            with suppress(OSError):
                return not opened.append(os.open(self.ws / "gate", os.O_WRONLY | os.O_NONBLOCK))

        opened = []
        await until(has_arrived)
        try:
            yield
        finally:
            os.close(opened[0])

    async def expect(self, reversal, tree):
        result = await reversal
        print(result.text)
        assert result.ok and self.tree() == tree

    async def command(self):
        async with self.one_call():
            await self.run("")

    async def tool(self):
        pick = self.pick
        tool, arguments = self.chance.choice((
            ("write", {"path": pick.place(), "content": pick.content().decode()}),
            ("write", {"path": pick.file(), "content": pick.content().decode()}),
            ("mkdir", {"path": pick.place()}),
            ("delete", {"path": pick.entry()}),
            ("move", {"source": pick.entry(), "destination": pick.place()}),
            ("copy", {"source": pick.entry(), "destination": pick.place()}),
        ))  # fmt: skip
        if tool == "write":
            await self.box.call("read", {"path": arguments["path"]})
        async with self.one_call():
            before, result = self.tree(), await self.box.call(tool, arguments)
            print(tool, ascii(result.text))
            assert result.ok or self.tree() == before

    async def command_beside_the_person(self):
        async with self.one_call():
            call = asyncio.ensure_future(self.run("", "wait", ""))
            async with self.held_at_gate():
                if self.listens:
                    await self.own_edit()
                await asyncio.sleep(self.chance.choice((0, 0.06)))  # A lull, in which the listener tidies.
            await call

    async def job(self):
        beside = self.chance.choice((self.own_edit, self.note, self.command, self.tool))
        async with self.one_call():
            job = (await self.run("", "wait", *[""] * 6, background=True)).data["job"]
            async with self.held_at_gate():
                await self.note()
                if self.listens or beside != self.own_edit:
                    await beside()
            asked = {"job": job, "wait": 0 if self.listens else 30}
            while "exit_code" not in (output := await self.box.call("job_output", asked)).data:
                print(output.text, "up to step", await self.newest())  # Which cuts its log, at any moment.
            print(output.text)
        self.redoable = []
        if not self.listens or beside in (self.command, self.tool):
            self.forget_order()

    async def own_edit(self):
        actor.act(self.chance.random(), f"{self.ws}/mine")
        self.mine = snapshot(self.ws / "mine")

    async def edit_among_the_work(self):
        """No tree from before it can be asked for. What comes after must lead back to it."""
        actor.act(self.chance.random(), f"{self.ws}/work")
        self.forget_order()
        self.after_step = {}

    async def undo(self):
        for _ in range(self.chance.randint(0, len(self.undoable))):
            self.redoable.append(self.tree())
            await self.expect(self.box.undo(), self.undoable.pop())

    async def redo(self):
        for _ in range(self.chance.randint(0, len(self.redoable))):
            self.undoable.append(self.tree())
            await self.expect(self.box.redo(), self.redoable.pop())

    async def go_back(self):
        step, now = self.chance.choice(list(self.after_step)), self.tree()
        if step != await self.newest():
            await self.expect(self.box.undo(back_to=step), self.after_step[step])
            if self.chance.random() < 0.7:
                await self.expect(self.box.redo(), now)
            else:
                self.forget_order()

    async def undo_out_of_turn(self):
        """It is refused, or else it can be taken back, even if it was forced."""
        step, now = self.chance.randint(1, await self.newest() or 1), self.tree()
        asked = self.chance.choice(({"step": step}, {"back_to": step - 1}))
        result = await self.box.undo(**asked, force=self.chance.random() < 0.6)
        print(asked, result.text)
        if "step" in result.data:
            await self.expect(self.box.undo(result.data["step"]), now)
            self.redoable = []
        else:
            assert self.tree() == now and "Cannot" not in result.text and result.status == "failed"


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("backend", ["native", "bubblewrap", "landlock", "off"])
async def test_undo_and_redo_pass_through_the_trees_that_were_seen(ws, backend, seed):
    if backend != "off":
        need_backend(backend)
    start = {"a/a/a": "1", "a/b": b"2" * 300_000, "b/e": "3", "e": b"4" * 70_000, "out/x.log": "5"}
    write_files(ws / "work", start)
    write_files(ws, {".gitignore": "out/\n*.log\n", "mine/a": "mine"})
    shutil.copy(ACTOR, ws)
    os.mkfifo(ws / "gate")
    async with Toolbox(ws, mode="bypass", sandbox=backend) as box:
        model = Model(box, random.Random(f"{backend} {seed}"), listens=backend != "off")
        weights = {
            model.command: 12, model.tool: 6, model.command_beside_the_person: 2, model.job: 3,
            model.own_edit: 1, model.edit_among_the_work: 1,
            model.undo: 5, model.redo: 4, model.go_back: 4, model.undo_out_of_turn: 3,
        }  # fmt: skip
        for move in model.chance.choices(list(weights), list(weights.values()), k=MOVES):
            print("==", move.__name__, "after step", await model.newest())
            await move()
            await model.note()
        while model.undoable:
            await model.expect(box.undo(), model.undoable.pop())
