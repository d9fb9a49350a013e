from pathlib import Path

from handrail.testing import ScriptedModel, call
from support import write_files


async def changes(box, loop):
    return (await box.changes_of(loop)).data["diff"]


async def test_the_changes_of_sub_agents_and_of_jobs_are_the_threads(open_box):
    model = ScriptedModel(
        call("agent", prompt="Write", profile="writer"),
        call("write", path="sub.txt", content="sub\n"),
        "Written.",
        call("bash", command="until [ -e go ]; do sleep 0.02; done; echo late > job.txt", background=True),
        call("write", path="go", content=""),
        call("job_output", job="job-1", wait=60),
        "Done.",
    )
    box = await open_box(
        model, settings={"profiles": {"writer": {"description": "Writes.", "read_only": False}}}
    )
    await (loop := box.loop()).run("Go")
    diff = await changes(box, loop)
    assert "+sub\n" in diff and "+late\n" in diff


async def test_an_edit_in_between_is_named_and_a_redo_counts_once(ws, open_box):
    box = await open_box(ScriptedModel(*[call("bash", command="echo agent >> a.txt"), "Done."] * 2))
    await (loop := box.loop()).run("Go")
    write_files(ws, {"a.txt": "mine\n"})
    await loop.run("Again")
    diff = await changes(box, loop)
    assert diff.endswith("+mine\n+agent\nChanged by others too, between these steps: a.txt.\n")
    assert (await box.undo()).ok and (await box.redo()).ok and await changes(box, loop) == diff


async def test_a_file_that_may_not_be_read_now_is_only_counted(open_box):
    box = await open_box(ScriptedModel(call("write", path="a.txt", content="private\n"), "Done."))
    await box.loop().run("Go")
    await box.close()
    box = await open_box(ScriptedModel(), deny=["read(a.txt)"])
    assert await changes(box, box.loop(resume="latest")) == "Not shown: 1 path that may not be read.\n"


async def test_a_thread_of_format_1_says_that_its_changes_are_not_known(base, open_box):
    box = await open_box(ScriptedModel("Done."))
    await box.loop().run("Go")
    await box.close()
    [saved] = (base / "state").rglob("threads/*.jsonl")
    saved.write_bytes(Path(__file__).with_name("thread_format_1.jsonl").read_bytes())
    box = await open_box(ScriptedModel())
    assert "under an older Handrail" in await changes(box, box.loop(resume="latest"))
