from typing import NamedTuple

from handrail.core.settings.limits import MIB


class HistorySettings(NamedTuple):
    enabled: bool = True
    max_bytes: int = 2048 * MIB
    """For the copy of the workspace and all steps together. The oldest steps go first."""
    keep_days: float = 30
    max_ignored_file_bytes: int = MIB
    """A git-ignored file up to this size is covered, unless its whole folder is ignored."""
