"""What a client's settings held before it was connected, and how they would be without Handrail."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from handrail.config.connecting.changes import Add, Change, Outrank, Server, Set
from handrail.config.connecting.clients import CLIENTS
from handrail.config.connecting.launch import Launch
from handrail.core.errors import ConfigError
from handrail.files.disk import read_text, replace_users_file
from handrail.files.state import private_folder, state_folder

Table = dict[str, Any]
_FOLDER = "connected"


def remember(client: str, values: Mapping[str, object]) -> None:
    """Without these, a rule that the user had anyway would pass for one of ours."""
    path = f"{private_folder(state_folder(), _FOLDER)}/{client}.json"
    try:
        replace_users_file(path, json.dumps(values, default=str).encode())
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}. Mend that, and run this again.") from None


def take_back(client: str, tables: Iterable[Table]) -> bool:
    """Undoes what `connect` did to these settings. False if it did nothing."""
    files = CLIENTS[client].files(Launch("", [], {})).values() if client in CLIENTS else ()
    connected = [(table, changes) for table in tables for changes in files if _has(table, changes[0])]
    for table, changes in connected:
        _undo(table, changes, _remembered(client))
    return bool(connected)


def _has(table: Table, first: Change) -> bool:
    holder, key = _holder(table, first.name)
    if isinstance(first, Add):
        return isinstance(holder.get(key), list) and first.items[0] in holder[key]
    return key in holder


def _undo(table: Table, changes: Sequence[Change], earlier: Table) -> None:
    for change in changes:
        (holder, key), old = _holder(table, change.name), earlier.get(change.name)
        value = holder.get(key)
        if isinstance(change, Server):
            holder.pop(key, None)
        elif isinstance(change, Set) and value == change.value:
            _restore(holder, key, old)
        elif isinstance(change, Add) and isinstance(value, list) and not change.only_if_set:
            holder[key] = [item for item in value if item not in change.items or item in (old or ())]
        elif isinstance(change, Outrank) and isinstance(value, dict):
            for pattern in [each for each in value if change.verdicts.get(each) == value[each]]:
                _restore(value, pattern, old.get(pattern) if isinstance(old, dict) else None)


def _restore(holder: Table, key: str, old: object) -> None:
    if old is None:
        del holder[key]
    else:
        holder[key] = old


def _holder(table: Table, name: str) -> tuple[Table, str]:
    *above, key = name.split(".")
    for each in above:
        table = inner if isinstance(inner := table.get(each), dict) else {}
    return table, key


def _remembered(client: str) -> Table:
    """Empty if the user merged the entry by hand."""
    try:
        values: Table = json.loads(read_text(os.path.join(state_folder(), _FOLDER, f"{client}.json")))
    except ValueError:
        return {}
    return values
