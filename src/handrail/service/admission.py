"""Whom the service serves. A caller on its socket acts as the person, so this is the boundary too."""

import os
import resource
import secrets
import sys
from contextlib import suppress
from hmac import compare_digest

from handrail.client.identity import (
    PROOF_BYTES,
    PROOF_DESCRIPTOR,
    confinement,
    profile,
    proof_for,
    trusted_peer,
)
from handrail.client.messages import Connection
from handrail.commands.limits import RESOURCES, limits_of
from handrail.core import version
from handrail.core.environment import ProcessLimits
from handrail.files.disk import signature

_RAISED = set(RESOURCES) - {resource.RLIMIT_STACK, resource.RLIMIT_CORE}


class Admission:
    def __init__(self) -> None:
        """Make it before anything else is opened, since the proof needs its number."""
        held = os.memfd_create(secrets.token_hex(PROOF_BYTES // 2))
        if held != PROOF_DESCRIPTOR:
            raise OSError("the proof's descriptor is taken")
        self._proof, self._confinement = proof_for("self"), confinement("self")
        self.profile = profile(self._confinement)
        ours = (module for name, module in sys.modules.items() if name.startswith("handrail"))
        files = [sys.executable, *(module.__file__ for module in ours if module.__file__)]
        self._code = {file: signature(file) for file in files}
        # The first client's soft limits were meant for one command, and not for all that come after it.
        for number in _RAISED:
            with suppress(OSError, ValueError):
                resource.setrlimit(number, (resource.getrlimit(number)[1],) * 2)
        os.sched_setaffinity(0, range(os.cpu_count() or 1))

    def admit(self, connection: Connection) -> ProcessLimits:
        """Raises `OSError` for a process of another user, or in any sandbox that the service is not in."""
        process = trusted_peer(connection.socket, self._confinement)
        if not compare_digest(connection.read(PROOF_BYTES), self._proof):
            raise PermissionError("the client cannot see the service's proof")
        return limits_of(process)

    def has_old_code(self) -> bool:
        return any(signature(file) != before for file, before in self._code.items())

    def is_outdated_for(self, client: ProcessLimits) -> bool:
        """Whether there is another version, or it could not give a command all that this client could."""
        return (
            signature(version.__file__) != self._code[version.__file__]
            or any(_ceiling(hard) > _ceiling(resource.getrlimit(n)[1]) for n, _, hard in client.resources)
            or client.niceness < os.getpriority(os.PRIO_PROCESS, 0)
        )


def _ceiling(limit: int) -> float:
    return float("inf") if limit == resource.RLIM_INFINITY else limit
