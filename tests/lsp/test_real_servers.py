from support import Answers, bash, need, snapshot, write_files

LIBRARY = "def area(r: int) -> int:\n    return r * r\n"
APP = "from lib import area\n\nprint('😀', area(2))\n"
AREA = {"path": "lib.py", "line": 1, "symbol": "area"}
C_FILES = {
    "shape.h": "int area(int r);\n",
    "shape.c": '#include "shape.h"\nint area(int r) { return r * r; }\n',
    "main.c": '#include "shape.h"\nint main(void) { /* 😀 */ return area(2); }\n',
}


async def edit(box, path, old, new):
    await box.call("read", {"path": path})
    result = await box.call("edit", {"path": path, "old_string": old, "new_string": new})
    assert result.ok, result.text
    return result.text


async def errors(box, path="."):
    result = await box.call("diagnostics", {"path": path})
    assert result.data["complete"], result.text
    return [(each["path"], each["line"], each["column"]) for each in result.data["diagnostics"]]


async def test_ty_puts_new_problems_first_here_and_elsewhere(ws, real):
    need("ty")
    write_files(ws, {"lib.py": f"old_mistake\n{LIBRARY}", "app.py": APP, "a.py": "older_mistake\n"})
    async with real() as box:
        text = await edit(box, "lib.py", "(r: int)", "(r: Missing, s: int)")
    lines = [
        line.split(" Name ")[0].split(" No ")[0] for line in text.split("Diagnostics (ty):\n")[1].split("\n")
    ]
    assert lines == [
        "lib.py: 2 errors (1 new).",
        "  new error lib.py:2:13",
        "  error lib.py:1:1",
        "Rest of the project: 2 errors in 2 files (1 new).",
        "  new error app.py:3:12",
        "  error a.py:1:1",
    ]


async def test_ty_follows_commands_undo_and_people(ws, real):
    need("ty")
    write_files(ws, {"lib.py": LIBRARY, "app.py": APP})
    async with real() as box:
        assert await errors(box) == []
        await bash(box, "sed -i s/area/size/ lib.py")
        assert await errors(box, "app.py") == [("app.py", 1, 17)]
        await box.undo()
        assert await errors(box, "app.py") == []
        write_files(ws, {"new/deep.py": "nope\n"})
        assert await errors(box) == [("new/deep.py", 1, 1)]
        (ws / "new").rename(ws / "moved")
        assert await errors(box, "moved") == [("moved/deep.py", 1, 1)]
        assert "new error app.py:1" in (await box.call("delete", {"path": "lib.py"})).text


async def test_a_rename_is_one_question_one_step_and_keeps_other_bytes(ws, real):
    need("ty")
    files = {
        "lib.py": LIBRARY.encode(),
        "a b#.py": APP.encode(),
        "marked.py": b"\xef\xbb\xbffrom lib import area\r\narea(1)\narea(2)",
        "legacy.py": "# coding: latin-1\nfrom lib import area\nprint('déjà été', area(2))\n".encode(
            "latin-1"
        ),
    }
    write_files(ws, {**files, "unrelated.py": "area = 1\n"})
    before, approver = snapshot(ws), Answers("once")
    async with real(mode="default", approver=approver) as box:
        result = await box.call("rename_symbol", {**AREA, "new_name": "size"})
        assert result.ok and len(approver.requests) == 1, result.text
        assert "The old name is still in unrelated.py," in result.text
        for name, content in files.items():
            assert (ws / name).read_bytes() == content.replace(b"area", b"size")
        await box.undo()
    assert snapshot(ws) == before


async def test_navigation_leaves_out_what_may_not_be_read(ws, real):
    need("ty")
    write_files(ws, {"lib.py": LIBRARY, "app.py": APP, "private/x.py": APP + "mistake\n"})
    async with real(deny=["read(private/**)"]) as box:
        found = await box.call("references", AREA)
        assert "app.py:3:12: print('😀', area(2))" in found.text and "private" not in found.text
        found = await box.call("definition", {"path": "app.py", "line": 3, "symbol": "area"})
        assert "lib.py:1:5: def area" in found.text
        found = await box.call("definition", {"path": "app.py", "line": 3, "symbol": "print"})
        assert "builtins.pyi" in found.text
        assert await errors(box) == []
        for tool, more in (("definition", {}), ("rename_symbol", {"new_name": "b"})):
            hidden = await box.call(tool, {**AREA, "path": "private/x.py", **more})
            assert hidden.status == "denied" and "import" not in hidden.text
        missed = await box.call("definition", {"path": "app.py", "line": 2, "symbol": "area"})
        assert missed.status == "failed" and "not on line 2 of app.py" in missed.text
        assert "It is on lines 1 and 3" in missed.text


async def test_ruff_runs_beside_ty_and_its_fix_applies(ws, real):
    need("ty", "ruff")
    write_files(ws, {"app.py": "import os\r\nprint(1)\r\n"})
    place = {"path": "app.py", "line": 1}
    async with real(ruff=True) as box:
        actions = (await box.call("code_actions", place)).data["actions"]
        title = next(action["title"] for action in actions if "Remove unused import" in action["title"])
        assert (await box.call("apply_code_action", {**place, "title": "Remove"})).status == "failed"
        result = await box.call("apply_code_action", {**place, "title": title})
    assert "Diagnostics (ty, ruff):\napp.py: no problems." in result.text
    assert {name: held for name, (_, held) in snapshot(ws).items()} == {"app.py": b"print(1)\r\n"}


async def test_clangd_only_pushes_and_follows_a_header(ws, real):
    need("clangd")
    write_files(ws, C_FILES)
    async with real() as box:
        assert "main.c: 1 error (1 new)" in await edit(box, "main.c", "area(2)", "area(nope)")
        assert "main.c: no problems" in await edit(box, "main.c", "area(nope)", "area(2)")
        assert "new error main.c:2" in await edit(box, "shape.h", "int r", "int r, int s")
        await bash(box, "sed -i 's/, int s//' shape.h")
        assert await errors(box, "main.c") == []


async def test_clangd_renames_and_fixes(ws, real):
    need("clangd")
    write_files(ws, {**C_FILES, "broken.c": "int one(void) { return 1 }\n"})
    place = {"path": "broken.c", "line": 1}
    async with real() as box:
        await box.call("rename_symbol", {"path": "main.c", "line": 2, "symbol": "area", "new_name": "size"})
        title = (await box.call("code_actions", place)).data["actions"][0]["title"]
        await box.call("apply_code_action", {**place, "title": title})
        template = {"path": "first.cpp", "content": "template <class T> T same(T it) { return it; }\n"}
        assert "first.cpp: no problems" in (await box.call("write", template)).text
        (ws / "first.cpp").unlink()
    expected = {name: text.replace("area", "size") for name, text in C_FILES.items()}
    expected["broken.c"] = "int one(void) { return 1; }\n"
    assert {path.name: path.read_text() for path in ws.iterdir()} == expected
