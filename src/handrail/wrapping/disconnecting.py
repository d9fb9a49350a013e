"""Takes what `handrail connect` wrote out of the agent's copies.

Handrail cannot run inside its own sandbox, so with those settings the agent would have no tools at all.
"""

from handrail.config.connecting.changes import Add, Change, Outrank, Server, Set
from handrail.config.connecting.clients import CLIENTS
from handrail.config.connecting.launch import Launch
from handrail.wrapping import tables
from handrail.wrapping.tables import Table
from handrail.wrapping.users_files import UsersFiles


def disconnect(name: str, users: UsersFiles) -> list[str]:
    """Gives a notice if the agent was connected."""
    files = CLIENTS[name].files(Launch("", [], {})) if name in CLIENTS else {}
    changes = [change for some in files.values() for change in some]
    entries = [change.name for change in changes if isinstance(change, Server)]
    if not any(
        found for each in entries for table in users.tables.values() for found in tables.find(table, each)
    ):
        return []
    for table in users.tables.values():
        for change in changes:
            _take_back(change, table)
    return [
        f"Under wrap, {name} uses its own tools, and not those that `handrail connect` gave it. "
        "If you gave connect any flags, give them to wrap too."
    ]


def _take_back(change: Change, table: Table) -> None:
    for keys, value in tables.find(table, change.name):
        if isinstance(change, Server) or (isinstance(change, Set) and value == change.value):
            tables.drop(table, keys)
        elif isinstance(change, Add) and isinstance(value, list) and not change.only_if_set:
            value[:] = [item for item in value if item not in change.items]
        elif isinstance(change, Outrank) and isinstance(value, dict):
            tables.put(
                table, keys, {key: each for key, each in value.items() if change.verdicts.get(key) != each}
            )
