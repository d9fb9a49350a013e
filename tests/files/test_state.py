import gc
import shutil
import sqlite3
from contextlib import closing

import pytest

from handrail.core.errors import ConfigError
from handrail.files.database import open_database
from handrail.history.database import HistoryDatabase
from support import PROJECT_ROOT


def layout(connection):
    columns = "SELECT m.name, c.* FROM sqlite_master m LEFT JOIN pragma_table_info(m.name) c ORDER BY 1, 2"
    return connection.execute("PRAGMA user_version").fetchone(), connection.execute(columns).fetchall()


def test_a_released_history_is_given_the_layout_of_a_new_one(base):
    [stored] = PROJECT_ROOT.glob("tests/project/stored/2/state/**/history.db")
    with (
        closing(HistoryDatabase(str(shutil.copy(stored, base / "released.db"))).connection) as released,
        closing(HistoryDatabase(str(base / "history.db")).connection) as new,
    ):
        assert layout(new) == layout(released)


@pytest.mark.parametrize("first", [1, 2])
def test_only_the_missing_migrations_run(base, first):
    path, scripts = str(base / "a.db"), ["CREATE TABLE a (b); INSERT INTO a VALUES (1)"]
    open_database(path, scripts, first).close()
    with closing(open_database(path, [*scripts, "INSERT INTO a VALUES (2)"], first)) as database:
        assert database.execute("SELECT b FROM a").fetchall() == [(1,), (2,)]
        assert database.execute("PRAGMA user_version").fetchone() == (first + 1,)


@pytest.mark.parametrize(("version", "said"), [(1, "Move it away"), (4, "Upgrade Handrail")])
def test_a_history_of_another_format_is_refused(base, version, said):
    with closing(sqlite3.connect(base / "history.db")) as database:
        database.execute(f"PRAGMA user_version = {version}")
    with pytest.raises(ConfigError, match=said):
        HistoryDatabase(str(base / "history.db"))


def test_statements_leave_nothing_in_memory(base):
    with closing(open_database(str(base / "a.db"), ["CREATE TABLE a (b);"])) as database:
        before = len(gc.get_objects())
        for _ in range(5000):
            database.execute("SELECT 1")
        assert len(gc.get_objects()) < before + 1000
