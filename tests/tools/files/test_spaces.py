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
