"""A model sends a no-break space back as a plain one."""

import pytest

from support import write_files

NBSP, NARROW = "\u00a0", "\u202f"


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (f"5{NBSP}m, see page{NBSP}9\n", "page 9", "above", f"5{NBSP}m, see above\n"),
        (
            f"Prix{NARROW}: 5{NBSP}€\r\nfin\r\n",
            "Prix : 5 €\nfin",
            "Prix : 6 € net\nfin",
            f"Prix{NARROW}: 6{NBSP}€ net\r\nfin\r\n",
        ),
        (f"{NBSP}{NBSP}a = 1\n", "  a = 1", "  a = 2", f"{NBSP}{NBSP}a = 2\n"),
        (f"5{NBSP}m\n", f"5{NBSP}m", "5 m", "5 m\n"),
        ("5 m\n", f"5{NBSP}m", "6 m", "6 m\n"),
        (f"5{NBSP}m\n5 m\n", "5 m", "6 m", f"5{NBSP}m\n6 m\n"),
        (f"5{NBSP}m\n5{NARROW}m\n", "5 m", "6 m", None),
    ],
)
async def test_an_edit_finds_them_and_keeps_those_it_carries_over(ws, box, before, old, new, after):
    write_files(ws, {"f": before.encode()})
    await box.call("read", {"path": "f"})
    result = await box.call("edit", {"path": "f", "old_string": old, "new_string": new})
    assert (result.ok, (ws / "f").read_bytes().decode()) == (after is not None, after or before)


async def test_so_does_a_patch(ws, box):
    write_files(ws, {"f": f"Part{NBSP}2\n{NBSP}a{NBSP}b\n5{NBSP}m\n"})
    patch = "*** Begin Patch\n*** Update File: f\n@@ Part 2\n  a b\n-5 m\n+6 m\n*** End Patch"
    assert (await box.call("apply_patch", {"patch": patch})).ok
    assert (ws / "f").read_text() == f"Part{NBSP}2\n{NBSP}a{NBSP}b\n6{NBSP}m\n"


async def test_a_name_means_the_one_file_that_looks_like_it(ws, box):
    write_files(ws, {f"My{NBSP}notes/d’été 9{NARROW}AM": "one", f"a{NBSP}b": "", f"a{NARROW}b": ""})
    assert "one" in (await box.call("read", {"path": "My notes/d'été 9 AM"})).text
    assert "does not exist" in (await box.call("read", {"path": "a b"})).text
    assert (await box.call("write", {"path": "My notes/new one", "content": "x"})).ok
    assert (ws / f"My{NBSP}notes/new one").exists()


async def test_a_name_can_be_given_its_plain_spelling(ws, box):
    write_files(ws, {f"9{NARROW}AM": "one"})
    result = await box.call("move", {"source": f"9{NARROW}AM", "destination": "9 AM"})
    assert [path.name for path in ws.iterdir()] == ["9 AM"], result.text


def renaming(old, new):
    return f"*** Begin Patch\n*** Update File: {old}\n*** Move to: {new}\n*** End Patch"


@pytest.mark.parametrize(
    ("old", "new"),
    [(f"a{NBSP}b", "a b"), ("a b", f"a{NARROW}b"), ("e\u0301", "é"), (f"my{NBSP}dir/f", "my dir/f")],
)
@pytest.mark.parametrize("way", ["move", "move to", "git", "anew"])
async def test_a_file_can_be_renamed_to_its_look_alike(ws, box, old, new, way):
    write_files(ws, {old: "one\n"})
    patches = {
        "move to": renaming(old, new),
        "git": f"diff --git a/{old} b/{new}\nsimilarity index 100%\nrename from {old}\nrename to {new}\n",
        "anew": f"*** Begin Patch\n*** Add File: {new}\n+one\n*** Delete File: {old}\n*** End Patch",
    }
    call = ("apply_patch", {"patch": patches[way]}) if way in patches else None
    result = await box.call(*call or ("move", {"source": old, "destination": new}))
    assert [str(path.relative_to(ws)) for path in ws.rglob("*") if path.is_file()] == [new], result.text


async def test_a_patch_that_repeats_a_plain_name_keeps_the_file_in_its_place(ws, box):
    write_files(ws, {f"my{NBSP}dir/f": "one\n"})
    patch = renaming("my dir/f", "my dir/f").replace("*** End", "@@\n-one\n+two\n*** End")
    assert (await box.call("apply_patch", {"patch": patch})).ok
    assert (await box.call("apply_patch", {"patch": renaming("my dir/f", "my dir/g")})).ok
    assert (ws / f"my{NBSP}dir/g").read_text() == "two\n"


async def test_a_special_space_in_a_name_is_meant(ws, box):
    write_files(ws, {"a b": "kept"})
    await box.call("read", {"path": "a b"})
    assert (await box.call("write", {"path": f"a{NBSP}b", "content": "new"})).ok
    assert [(ws / name).read_text() for name in ("a b", f"a{NBSP}b")] == ["kept", "new"]
