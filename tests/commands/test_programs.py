import os

import pytest

from handrail.commands.programs import SandboxedPrograms
from handrail.core.decision import Confinement
from handrail.core.ports.programs import Finished
from support import processes_with, until


@pytest.fixture
async def programs(ws, new_session):
    programs = SandboxedPrograms(new_session.runner, str(ws))
    yield programs
    await programs.close()


async def test_a_program_gets_its_input_and_gives_both_outputs(programs):
    content = os.urandom(10**6)
    done = await programs.run(["sh", "-c", "cat; echo $WORD >&2; exit 3"], stdin=content, env={"WORD": "hi"})
    assert done == Finished(3, content, b"hi\n", False, False)


async def test_input_that_is_never_read_does_no_harm(programs):
    assert (await programs.run(["true"], stdin=bytes(10**6))).code == 0


async def test_a_missing_program_is_exit_127(programs):
    assert programs.find("no-such-program") is None
    assert (await programs.run(["no-such-program"])).code == 127


async def test_programs_are_read_only_unless_told(programs):
    assert (await programs.run(["touch", "made"])).code == 1
    assert (await programs.run(["touch", "made"], confinement=Confinement())).code == 0


async def test_time_and_output_are_bounded(programs, nap):
    slow = await programs.run(["sh", "-c", f"echo begun; {nap}"], timeout=1)
    assert slow.timed_out and slow.stdout == b"begun\n" and not processes_with(nap.split()[1])
    loud = await programs.run(["yes"], max_output=1000)
    assert loud.truncated and not loud.timed_out and len(loud.stdout) == 1000


async def test_what_a_program_leaves_running_is_ended(programs, nap):
    done = await programs.run(["sh", "-c", f"{nap} & echo left"])
    assert done.stdout == b"left\n" and not done.timed_out and not processes_with(nap.split()[1])


async def test_closing_ends_servers_and_releases_their_pipes(programs):
    await programs.run(["true"])
    before = len(os.listdir("/proc/self/fd"))
    child = await programs.start(["cat"])
    child.stdin.write(b"ping\n")
    assert await child.stdout.readline() == b"ping\n"
    await programs.close()
    assert (await child.wait()).signal == 9
    await until(lambda: len(os.listdir("/proc/self/fd")) <= before)
