"""What any result has shown can be edited. To overwrite a file, all of it must have been seen."""

import pytest

from handrail import Toolbox
from handrail.core.settings import ProfileSettings
from handrail.files import shown
from support import Answers, bash, commit_all, write_files

SOURCE = "first = 1\n\ndef run():\n    size = 10\nlast = 1\n"


async def edit(box, old, new, path="src/f.py", **more):
    return await box.call("edit", {"path": path, "old_string": old, "new_string": new, **more})


async def overwrite(box, path="src/f.py"):
    return await box.call("write", {"path": path, "content": "new\n"})


async def test_the_lines_that_a_result_showed_can_be_edited_and_no_others(ws, box):
    patch = "*** Begin Patch\n*** Update File: src/f.py\n@@\n+    pass\n     size = 10\n*** End Patch"
    commands = [
        "sed -n 3,4p src/f.py",
        "cd src && cat -n *.py | head -4",
        "grep -rn size .",
        "grep -r size src",
    ]
    calls = [("bash", {"command": command}) for command in commands]
    calls += [("bash", {"command": "head -4 < f.py", "cwd": "src"}), ("apply_patch", {"patch": patch})]
    calls += [("grep", {"pattern": "size"}), ("grep", {"pattern": "def", "context": 1, "path": "src"})]
    for number, (tool, arguments) in enumerate(calls):
        write_files(ws, {"src/f.py": f"{SOURCE}# {number}\n"})
        assert (await box.call(tool, arguments)).ok
        assert "not read all of the text to replace" in (await edit(box, "last", "final")).text, arguments
        assert not (await edit(box, "10\nlast", "20\nlast")).ok
        assert (await edit(box, "10", "20")).ok, arguments
        assert (await edit(box, "size = 20\n", "size = 30\n")).ok
        assert "not read all of it" in (await overwrite(box)).text


async def test_what_shows_no_text_of_this_file_does_not_count(ws, box):
    write_files(ws, {"src/f.py": SOURCE, "twin.py": SOURCE, "other": "resize = 10\n"})
    for command in ("wc src/f.py", "cat src/f.py > /dev/null", "cat twin.py", "cat other; head -1 src/f.py"):
        await bash(box, command)
    await box.call("grep", {"pattern": "size", "output": "count"})
    assert "have not read" in (await edit(box, "size", "width")).text


async def test_any_change_from_elsewhere_ends_it_until_the_text_is_shown_again(ws, box):
    write_files(ws, {"src/f.py": SOURCE})
    await bash(box, "cat src/f.py")
    write_files(ws, {"src/f.py": SOURCE.replace("last", "LAST")})
    assert "has changed since it was shown" in (await edit(box, "10", "20")).text
    await box.call("read", {"path": "src/f.py"})
    await bash(box, "sed -i s/first/FIRST/ src/f.py; grep size src/f.py")
    assert "-first = 1\n+FIRST = 1" in (await edit(box, "LAST", "x")).text
    assert (await edit(box, "10", "20")).ok


async def test_every_place_of_a_replacement_must_have_been_shown(ws, box):
    write_files(ws, {"src/f.py": SOURCE})
    await bash(box, "head -1 src/f.py")
    assert "at line 5" in (await edit(box, "st = 1", "st = 2", replace_all=True)).text
    edits = [{"old_string": "first", "new_string": "a"}, {"old_string": "a = 1", "new_string": "b = 1"}]
    unseen = {"old_string": "last", "new_string": "z"}
    assert (
        "Edit 3 of 3" in (await box.call("multi_edit", {"path": "src/f.py", "edits": [*edits, unseen]})).text
    )
    assert (await box.call("multi_edit", {"path": "src/f.py", "edits": edits})).ok


async def test_a_file_that_was_shown_whole_can_be_overwritten(ws, box):
    write_files(ws, {"src/f.py": "\ufeff" + SOURCE.replace("\n", "\r\n"), "same": "x\nx\n"})
    await bash(box, "tail -n 2 src/f.py")
    assert not (await overwrite(box)).ok
    await bash(box, "head -n 3 src/f.py")
    assert (await box.call("move", {"source": "src", "destination": "lib"})).ok
    assert (await overwrite(box, "lib/f.py")).ok
    for _ in range(2):
        await bash(box, "head -1 same")
    assert not (await overwrite(box, "same")).ok


async def test_overwriting_needs_every_page_of_a_read(ws, box):
    write_files(ws, {"src/f.py": SOURCE})
    await box.call("read", {"path": "src/f.py", "limit": 2})
    await box.call("read", {"path": "src/f.py", "offset": 4})
    assert "offset=3" in (await overwrite(box)).text
    await box.call("read", {"path": "src/f.py", "offset": 3, "limit": 1})
    assert (await edit(box, "run", "go")).ok
    assert (await overwrite(box)).ok


async def test_what_was_cut_from_a_result_was_not_shown(ws):
    write_files(
        ws, {"log": "".join(f"entry {number}.\n" for number in range(2000)), "min": "a=1;" + "b;" * 900}
    )
    async with Toolbox(ws, mode="accept_edits", settings={"limits": {"result_characters": 3000}}) as box:
        await bash(box, "cat log")
        assert not (await edit(box, "entry 1000.", "x", "log")).ok
        assert (await edit(box, "entry 1.", "x", "log")).ok
        await box.call("grep", {"pattern": "a=1"})
        assert (await edit(box, "a=1", "a=2", "min")).ok


async def test_a_diff_counts_but_not_for_another_agent(ws, box):
    write_files(ws, {"src/f.py": SOURCE})
    commit_all(ws)
    write_files(ws, {"src/f.py": SOURCE.replace("10", "11")})
    await bash(box, "git diff")
    child = box.child(ProfileSettings(read_only=False), "child")
    assert "have not read" in (await edit(child, "11", "12")).text
    assert (await edit(box, "11", "12")).ok
    write_files(ws, {"src/f.py": SOURCE.replace("10", "13")})
    assert (await box.call("git", {"subcommand": "diff"})).ok
    assert (await edit(box, "13", "14")).ok


@pytest.mark.parametrize("limit", ["MOST_FILES", "ALL_CHARACTERS"])
def test_the_record_is_bounded(monkeypatch, limit):
    monkeypatch.setattr(shown, limit, 2)
    record = shown.ShownRecord()
    for name in "abc":
        record.note(name, {name: shown.sha256(b"").digest()})
    kept = [name for name in "abc" if (lines := record.lines(name, b"")) and lines.times(name)]
    assert kept == ["b", "c"]


async def test_an_insertion_needs_its_line_seen_and_the_file_unchanged(ws, box):
    async def insert(line):
        arguments = {"command": "insert", "path": "src/f.py", "insert_line": line, "insert_text": "# new"}
        return await box.call("str_replace_based_edit_tool", arguments)

    write_files(ws, {"src/f.py": SOURCE})
    assert "have not read it" in (await insert(1)).text
    await bash(box, "grep -n size src/f.py")
    assert [(await insert(line)).ok for line in (0, 3, 5, 4)] == [False, False, False, True]
    await box.call("read", {"path": "src/f.py"})
    write_files(ws, {"src/f.py": f"moved = 1\n{SOURCE}"})
    assert "has changed since you read it" in (await insert(1)).text


async def test_lines_that_an_edit_moves_into_a_page_do_not_count_as_read(ws, box):
    write_files(ws, {"src/f.py": "a\nb\nunseen\nc\n"})
    await box.call("read", {"path": "src/f.py", "limit": 2})
    assert (await edit(box, "a\n", "")).ok
    await box.call("read", {"path": "src/f.py", "offset": 3})
    assert "only a part" in (await overwrite(box)).text


async def test_a_clipped_line_was_not_seen_whole(ws, box):
    write_files(ws, {"src/f.py": "a=1;" + "b;" * 3000 + "\n"})
    await box.call("grep", {"pattern": "a=1"})
    assert (await edit(box, "a=1", "a=2")).ok
    assert (await edit(box, "a=2", "a=3")).ok
    assert not (await overwrite(box)).ok
    await box.call("read", {"path": "src/f.py"})
    assert "clipped" in (await overwrite(box)).text
    await bash(box, "cat src/f.py")
    assert (await overwrite(box)).ok


async def test_a_shown_line_stands_for_one_line_of_the_file(ws, box):
    write_files(ws, {"src/f.py": "# debug = 1\ndebug = 1\n", "two": "a\nb\n"})
    await bash(box, "head -1 src/f.py")
    assert not (await overwrite(box)).ok
    await bash(box, "head -1 two")
    patch = "*** Begin Patch\n*** Update File: two\n@@\n-a\n+b\n*** End Patch"
    assert (await box.call("apply_patch", {"patch": patch})).ok
    assert not (await overwrite(box, "two")).ok


async def test_what_a_call_asked_to_have_cut_was_not_shown(ws, box):
    write_files(ws, {"log": "".join(f"entry {number}.\n" for number in range(900))})
    result = await box.call("exec_command", {"cmd": "cat log", "max_output_tokens": 500})
    assert "entry 1." in result.text and "entry 450." not in result.text
    assert not (await overwrite(box, "log")).ok
    assert (await edit(box, "entry 1.", "x", "log")).ok


async def test_a_file_seen_whole_stays_so_through_the_agents_own_changes(ws):
    write_files(ws, {"src/f.py": SOURCE})
    hooks = [{"event": "post_tool", "match": "edit", "command": "sed -i 's/ = /=/' src/f.py"}]
    async with Toolbox(ws, mode="accept_edits", settings={"hooks": hooks}) as box:
        await bash(box, "cat src/f.py")
        assert (await edit(box, "10", "20")).ok
        assert (await edit(box, "last=1", "last=2")).ok
        assert (await overwrite(box)).ok


@pytest.mark.parametrize(
    ("name", "tool", "arguments"),
    [
        ("src/f", "bash", {"command": "cd src && git diff"}),
        ("src/f", "bash", {"command": "git diff", "cwd": "src"}),
        ("src/f", "bash", {"command": "git -C src diff"}),
        ("src/é f", "bash", {"command": "git diff"}),
        ('src/"é"', "bash", {"command": "cd src; git grep 8080"}),
        ('src/"é"', "git", {"subcommand": "diff"}),
        ("src/a\u00a0b", "grep", {"pattern": "8080"}),
        ("src/f", "bash", {"command": "grep -r 8080 src"}),
    ],
)
async def test_a_file_is_known_however_a_result_names_it(ws, box, name, tool, arguments):
    write_files(ws, {name: "80\n"})
    commit_all(ws)
    write_files(ws, {name: "8080\n"})
    assert "8080" in (await box.call(tool, arguments)).text
    assert (await edit(box, "8080", "9090", name)).ok


@pytest.mark.parametrize(
    "call",
    [
        ("git", {"subcommand": "diff", "cwd": "src"}),
        ("bash", {"command": "cd src && git diff"}),
        ("bash", {"command": "git -C src diff"}),
    ],
)
async def test_the_diff_of_an_inner_repository_counts(ws, box, call):
    write_files(ws, {"src/f.py": SOURCE})
    commit_all(ws / "src")
    write_files(ws, {"src/f.py": SOURCE.replace("10", "11")})
    await box.call(*call)
    assert (await edit(box, "11", "12")).ok


async def test_a_count_is_no_line(ws, box):
    write_files(ws, {"src/f.py": "1\n"})
    await bash(box, "grep -rc 1 src")
    await box.call("grep", {"pattern": "1", "output": "count"})
    assert not (await overwrite(box)).ok


@pytest.mark.parametrize(("name", "ask"), [(".env", []), ("notes", ["read(notes)"])])
async def test_what_a_person_let_a_command_print_can_be_edited(ws, name, ask):
    write_files(ws, {name: "DB_PASSWORD=correct-horse-battery\nPORT=80\n"})
    async with Toolbox(ws, mode="accept_edits", ask=ask, approver=Answers("once")) as box:
        assert "PORT=80" in (await bash(box, f"cat {name}")).text
        result = await edit(box, "PORT=80", "PORT=81", name)
        assert result.ok, result.text


@pytest.mark.parametrize("call", [{"command": "cd s && grep -rn k ."}, {"command": "grep -r k", "cwd": "s"}])
async def test_a_search_in_a_folder_shows_no_file_of_that_name_above_it(ws, open_box, call):
    write_files(ws, {"f.py": "k = 1\n", "s/f.py": "k = 1\n", ".git/HEAD": ""})
    box = await open_box(mode="accept_edits")
    await box.call("bash", call)
    written = [await box.call("write", {"path": path, "content": ""}) for path in ("f.py", "s/f.py")]
    assert [each.ok for each in written] == [False, True]
