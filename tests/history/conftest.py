import os
import subprocess
from types import SimpleNamespace

import pytest

from handrail.core.changes import Put
from handrail.core.paths import Target, shown_from
from handrail.core.settings import HistorySettings
from handrail.files.watcher import WorkspaceWatcher
from handrail.history.history import History


class Session:
    """A history on real files, driven as the pipeline drives it."""

    def __init__(self, root, inotify=True, progress=None, **settings):
        self.root = root
        self.notices = []
        self.watcher = WorkspaceWatcher(str(root), use_inotify=inotify)
        self.history = History(
            str(root), HistorySettings(**settings), self.watcher, self.notices.append, progress
        )
        self.history.start()

    def close(self, **options):
        self.history.close(**options)
        self.watcher.close()

    def target(self, name):
        path = os.path.join(self.root, name)
        return Target(path, path, path, shown_from(str(self.root), path))

    def act(self, action, title="act", jobs_running=False):
        checkpoint = self.history.begin(title, "call", jobs_running)
        action()
        return self.history.finish(checkpoint)

    def sh(self, command, jobs_running=False):
        def run():
            subprocess.run(["bash", "-c", command], cwd=self.root, check=True)

        return self.act(run, command, jobs_running)

    def commit(self, *changes, jobs_running=False):
        return self.history.commit(changes, "commit", "call", jobs_running)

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


@pytest.fixture
def open_session(ws):
    sessions = []

    def open_one(root=ws, **options):
        sessions.append(Session(root, **options))
        return sessions[-1]

    yield open_one
    for each in sessions:
        each.close()


@pytest.fixture
def session(open_session):
    return open_session()


@pytest.fixture(params=["inotify", "scan"])
def either(request, open_session):
    """A session that has inotify, and one that has to scan."""
    return open_session(inotify=request.param == "inotify")
