"""Reads all of each database that a session on a workspace uses, to find damage before a call does."""

import sqlite3
from contextlib import closing

from handrail.config.grants import GrantStore
from handrail.config.trust import check_trust_store
from handrail.core.errors import ConfigError
from handrail.core.settings import AuditSettings
from handrail.files.sealed import SealedRecords
from handrail.history.checking import check_history
from handrail.pipeline.audit import AuditLog


def database_faults(workspace: str) -> list[str]:
    def check_audit_log() -> None:
        with closing(AuditLog(workspace, AuditSettings())) as log:
            log.check()

    def check_grants() -> None:
        with closing(GrantStore(workspace)) as grants:
            grants.check()

    def check_tickets() -> None:
        with closing(SealedRecords(workspace)) as records:
            records.check()

    checks = {
        "history": lambda: check_history(workspace),
        "audit log": check_audit_log,
        "grants": check_grants,
        "tickets": check_tickets,
        "record of trust": check_trust_store,
    }
    faults = []
    for name, check in checks.items():
        try:
            check()
        except ConfigError as error:
            faults.append(str(error))
        except (sqlite3.Error, OSError) as error:
            faults.append(f"The {name} could not be checked: {error}. Check the disk of Handrail's state.")
    return faults
