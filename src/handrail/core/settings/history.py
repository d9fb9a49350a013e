from typing import NamedTuple

from handrail.core.settings.limits import MIB


class HistorySettings(NamedTuple):
    enabled: bool = True
    max_bytes: int = 2048 * MIB
