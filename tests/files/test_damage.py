"""A damaged database is named with its remedy, and the remedy works."""

import json
import sqlite3
from contextlib import closing

import pytest

from handrail import Toolbox
from handrail.files.database import DamagedDatabase, open_database
from support import Answers, bash, run_cli, write_files

PAGE = 4096
NAMES = ["history.db", "audit.db", "grants.db", "trust.db"]
TABLE = ["CREATE TABLE things (name TEXT UNIQUE)"]


async def with_every_database(base, ws, name):
    write_files(ws, {".handrail/config.toml": '[rules]\nallow = ["bash(make)"]\n'})
    assert run_cli("trust", "--yes", cwd=ws).returncode == 0
    async with Toolbox(ws, approver=Answers("always")) as box:
        assert (await bash(box, "touch first")).ok
        assert (await box.call("write", {"path": "b", "content": "some words"})).ok
    (path,) = (base / "state").rglob(name)
    return path


def overwrite(path, start):
    with open(path, "r+b") as file:
        file.seek(start)
        file.write(b"\xa5" * (path.stat().st_size - start))


def is_named(path, text):
    return f"{path} is damaged" in text and "move the file away" in text


@pytest.mark.parametrize("start", [0, PAGE])
@pytest.mark.parametrize("name", NAMES)
async def test_the_error_and_doctor_name_it_and_the_remedy_works(base, ws, name, start):
    path = await with_every_database(base, ws, name)
    overwrite(path, start)
    assert is_named(path, run_cli("exec", "--", "touch", "a", cwd=ws).stderr)
    doctor = run_cli("doctor", "--sandbox", "off", cwd=ws)
    assert doctor.returncode == 1 and is_named(path, doctor.stdout)
    path.rename(base / "damaged")
    assert run_cli("exec", "--", "touch", "a", cwd=ws).returncode == 0
    assert run_cli("undo", cwd=ws).returncode == 0 and not (ws / "a").exists()
    assert json.loads(run_cli("doctor", "--sandbox", "off", "--json", cwd=ws).stdout)["databases"] == []


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("history.db", b"some words", b"same words"),
        ("history.db", b"call", b"ball"),
        ("history.db", b"flips TEXT", b"flops TEXT"),
        ("audit.db", b"touch first", b"touch worst"),
        ("grants.db", b"allow", b"aglow"),
    ],
)
async def test_doctor_finds_damage_that_leaves_the_pages_in_order(base, ws, name, old, new):
    path = await with_every_database(base, ws, name)
    path.write_bytes(path.read_bytes().replace(old, new))
    assert is_named(path, run_cli("doctor", "--sandbox", "off", cwd=ws).stdout)


@pytest.mark.parametrize("name", NAMES[:3])
async def test_sessions_that_have_it_open_go_on_with_a_new_file(base, ws, name):
    path = await with_every_database(base, ws, name)
    async with Toolbox(ws, approver=Answers("always")) as box:
        assert (await bash(box, "mkdir c")).ok and run_cli("exec", "--", "touch", "d", cwd=ws).returncode == 0
        path.rename(base / "moved")
        assert run_cli("exec", "--", "touch", "e", cwd=ws).returncode == 0
        assert (await bash(box, "cp e f")).ok
        seen = {"history.db": "history", "audit.db": "audit", "grants.db": "grants"}[name]
        assert "cp e f" in run_cli(seen, cwd=ws).stdout
    assert run_cli("doctor", "--sandbox", "off", cwd=ws).returncode == 0


@pytest.mark.parametrize("read", [list, lambda rows: rows.fetchall(), lambda rows: rows.fetchmany(1000)])
@pytest.mark.parametrize("spoil", ["page", "text"])
def test_damage_is_named_when_a_later_row_meets_it(base, read, spoil):
    path = base / "a.db"
    with closing(open_database(str(path), ["CREATE TABLE things (name TEXT)"])) as database:
        database.executemany("INSERT INTO things VALUES (?)", [(f"{n:0100}",) for n in range(200)])
    overwrite(path, path.stat().st_size - (PAGE if spoil == "page" else 10))
    with closing(open_database(str(path), TABLE)) as database:
        rows = database.execute("SELECT name FROM things")
        with pytest.raises(DamagedDatabase, match=str(path)):
            read(rows)


@pytest.mark.parametrize("statement", ["SELECT colour FROM things", "INSERT INTO things VALUES (1), (1)"])
def test_a_wrong_statement_is_not_taken_for_damage(base, statement):
    with closing(open_database(str(base / "a.db"), TABLE)) as database, pytest.raises(sqlite3.Error):
        database.execute(statement)


def test_a_new_file_shares_nothing_with_the_moved_one_that_is_still_open(base):
    path = base / "a.db"
    with closing(open_database(str(path), TABLE)) as old:
        old.execute("INSERT INTO things VALUES ('old')")
        path.rename(base / "moved")
        with closing(open_database(str(path), TABLE)) as new:
            new.execute("INSERT INTO things VALUES ('new')")
            old.executemany("INSERT INTO things VALUES (?)", [(f"{n:0100}",) for n in range(200)])
            assert new.execute("SELECT name FROM things").fetchall() == [("new",)]
