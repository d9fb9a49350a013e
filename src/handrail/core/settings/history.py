from dataclasses import dataclass

from pydantic import StrictBool

from handrail.core.settings.limits import MIB
from handrail.core.settings.values import Duration, Limit


@dataclass(frozen=True)
class HistorySettings:
    enabled: StrictBool = True
    max_bytes: Limit = 2048 * MIB
    """For the copy of the workspace and all steps together. The oldest steps go first."""
    keep_days: Duration = 30
    max_ignored_file_bytes: Limit = MIB
    """A git-ignored file up to this size is covered, unless its whole folder is ignored."""
