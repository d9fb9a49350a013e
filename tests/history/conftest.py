import os
import re
import subprocess
from types import SimpleNamespace

import pytest

from handrail import BlockingToolbox
from handrail.core.changes import Put
from handrail.core.errors import Failed
from handrail.core.paths import Target, shown_from
from handrail.core.settings import HistorySettings
from handrail.files.watcher import WorkspaceWatcher
from handrail.history.history import History, Step
from support import need_backend


class Session:
    """A history on real files, driven as the pipeline drives it where there is no listener."""

    listens = False

    def __init__(self, root, inotify=True, progress=None, **settings):
        self.root = root
        self.notices = []
        self.watcher = WorkspaceWatcher(str(root), use_inotify=inotify)
        self.history = History(
            str(root), HistorySettings(**settings), self.watcher, self.notices.append, progress
        )

    def close(self):
        self.history.close()
        self.watcher.close()

    def target(self, name):
        path = os.path.join(self.root, name)
        return Target(path, path, path, shown_from(str(self.root), path))

    def act(self, action, title="act"):
        checkpoint = self.history.begin(title, "call")
        try:
            self.history.start_scan(checkpoint)
            action()
        finally:
            step = self.history.finish(checkpoint)
        return step

    def sh(self, command):
        def run():
            subprocess.run(["bash", "-c", command], cwd=self.root, check=True)

        return self.act(run, command)

    def commit(self, *changes):
        return self.history.commit(changes, "commit", "call")

    def put(self, name, content, mode=None):
        path = self.root / name
        return Put(self.target(name), content, path.read_bytes() if path.exists() else None, mode)

    def undo(self, step=None, back_to=None, force=False):
        return self.apply(self.history.plan_undo(step, back_to, force))

    def redo(self, force=False):
        return self.apply(self.history.plan_redo(force))

    def apply(self, reversal):
        return reversal.apply(SimpleNamespace(call_id="call", ensure=lambda effect: None))

    def kinds(self):
        return [step.kind for step in reversed(self.history.steps(100))]


class ListenedSession(Session):
    """The same, with its commands in the sandbox."""

    listens = True

    def __init__(self, root, **settings):
        need_backend()
        self.root = root
        self.box = BlockingToolbox(root, mode="bypass", sandbox="native", settings={"history": settings})
        self.history = self.box.__enter__().toolbox._session.history

    def close(self):
        self.box.close()

    def sh(self, command):
        result = self.box.call("bash", {"command": command})
        assert result.ok and not result.data["exit_code"], result.text
        notes = (line for line in result.text.splitlines() if not re.match(r"Changed \d|\(no output|$", line))
        return Step(result.data.get("step"), tuple(result.data.get("changed", ())), tuple(notes))

    def undo(self, step=None, back_to=None, force=False):
        return self._unless_refused(self.box.toolbox.undo(step, back_to=back_to, force=force))

    def redo(self, force=False):
        return self._unless_refused(self.box.toolbox.redo(force=force))

    def _unless_refused(self, reversal):
        result = self.box.run(reversal)
        if "step" not in result.data:
            raise Failed(result.text)
        return result


@pytest.fixture
def open_session(ws):
    sessions = []

    def open_one(root=ws, listens=False, **options):
        sessions.append((ListenedSession if listens else Session)(root, **options))
        return sessions[-1]

    yield open_one
    for each in sessions:
        each.close()


@pytest.fixture
def session(open_session):
    return open_session()


@pytest.fixture(params=["listener", "scan"])
def listens(request):
    return request.param == "listener"


@pytest.fixture
def either(listens, open_session):
    return open_session(listens=listens)


@pytest.fixture(params=["listener", "scan", "scan without inotify"])
def each(request, open_session):
    """One for each way of finding changes."""
    ways = {"listener": {"listens": True}, "scan": {}, "scan without inotify": {"inotify": False}}
    return open_session(**ways[request.param])
