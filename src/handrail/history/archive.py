"""All that is stored for one workspace."""

from collections.abc import Callable

from handrail.core.settings import HistorySettings
from handrail.history.database import HistoryDatabase
from handrail.history.log import Log
from handrail.history.names import PathKeys
from handrail.history.nodes import Delta, Node
from handrail.history.reader import NodeReader
from handrail.history.store import Store

DATABASE_NAME = "history.db"


class Archive:
    """The caller holds the workspace's lock."""

    def __init__(
        self,
        folder: str,
        names: PathKeys,
        session: str,
        settings: HistorySettings,
        check_open: Callable[[], None],
        closed: tuple[str, ...],
    ) -> None:
        self.closed = closed
        """State folders, which are no part of a workspace that holds them."""
        self.names = names
        self.workspace = names.workspace
        self.check_open = check_open
        self.settings = settings
        self.database = HistoryDatabase(f"{folder}/{DATABASE_NAME}")
        self.store = Store(self.database, f"{folder}/blobs", check_open)
        self.log = Log(self.database, session)

    def reader(self, room: int) -> NodeReader:
        return NodeReader(self.store, self.workspace, room)

    def loss_in(self, delta: Delta) -> Node | None:
        """What the change does away with, if that could not be put back."""
        lost = delta.before and not delta.keeps_content and not self.store.holds(delta.before)
        return delta.before if lost else None

    def may_need_pruning(self) -> bool:
        return self.store.added_bytes > self.store.measure_after
