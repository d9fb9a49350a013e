"""Files that programs outside Handrail are at work on: databases and logs."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from handrail.core.errors import Failed
from support import wait_for_file_clock, write_files


def sql(statement, ending="c.close()"):
    code = f"import os, sqlite3; c = sqlite3.connect('db'); c.executescript('{statement}'); {ending}"
    return f'{sys.executable} -c "{code}"'


@pytest.fixture
def session(ws, open_session):
    subprocess.run(sql("pragma journal_mode = wal; create table t(a)"), shell=True, cwd=ws, check=True)
    return open_session(listens=True)


def test_a_later_log_is_not_left_beside_an_older_database(ws, session):
    session.sh(sql("create table u(a); insert into u values(randomblob(90000))"))
    subprocess.run(
        sql("insert into t values(randomblob(9000))", "os._exit(0)"), shell=True, cwd=ws, check=True
    )
    with pytest.raises(Failed, match="would be lost: db-wal"):
        session.undo()
    assert session.undo(force=True).ok
    with closing(sqlite3.connect(ws / "db")) as database:
        assert database.execute("pragma integrity_check").fetchall() == [("ok",)]


def test_reading_a_database_that_a_server_holds_is_no_step(ws, session):
    with closing(sqlite3.connect(ws / "db", isolation_level=None)) as server:
        server.execute("insert into t values(1)")
        assert session.sh(sql("select * from t")).id is None


def test_a_file_is_not_replaced_under_a_program_that_writes_it(ws, either):
    write_files(ws, {"log": "old\n"})
    with (ws / "log").open("a"):
        either.sh(": > log")
        with pytest.raises(Failed, match="still running is at work on: log"):
            either.undo()
    assert either.undo().ok and (ws / "log").read_text() == "old\n"


@pytest.mark.parametrize("name", ["notes", "notes-shm"])
def test_files_that_are_only_named_like_sqlites_are_ordinary(ws, either, name):
    write_files(ws, {name: "old", "notes-journal": "mine"})
    either.sh(f"echo new > {name}")
    assert either.undo().ok and (ws / name).read_text() == "old"


def test_a_log_that_is_older_than_the_step_stays(ws, session):
    subprocess.run(sql("insert into t values(1)", "os._exit(0)"), shell=True, cwd=ws, check=True)
    wait_for_file_clock()
    session.sh("echo spoilt >> db")
    assert session.undo().ok
    with closing(sqlite3.connect(ws / "db")) as database:
        assert database.execute("select * from t").fetchall() == [(1,)]


def test_a_command_that_also_reads_a_database_is_undone_while_its_server_runs(ws, session):
    with closing(sqlite3.connect(ws / "db", isolation_level=None)) as server:
        server.execute("insert into t values(1)")
        assert session.sh(f"{sql('select * from t')} > report").changed == ("report",)
        assert session.undo().ok


def test_the_files_that_a_reader_leaves_beside_a_database_are_no_step(ws, session):
    assert session.sh(sql("select * from t", "os._exit(0)")).id is None and (ws / "db-shm").exists()
