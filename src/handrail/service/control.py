"""Finding and stopping services, for the commands that do not run in one."""

import os
import select
import signal
import sys
from contextlib import closing, suppress

from handrail.client.finding import SOCKET_SUFFIX, dial, service_folder, socket_path
from handrail.client.identity import confinement, peer, profile
from handrail.files.disk import entries

STOPPING_SECONDS = 20


def describe_service() -> dict[str, int | str] | None:
    """The one that would serve this process, if it runs."""
    with suppress(OSError):
        if sys.platform == "linux" and (
            process := _process_at(path := socket_path(profile(confinement("self"))))
        ):
            return {"pid": process, "socket": path}
    return None


def stop_services() -> int:
    """End each that uses this state folder, with its commands, and give how many there were."""
    paths = [entry.path for entry in entries(service_folder()) if entry.name.endswith(SOCKET_SUFFIX)]
    processes = list(filter(None, map(_process_at, paths)))
    for process in processes:
        with suppress(ProcessLookupError):
            _stop(process)
    return len(processes)


def _process_at(path: str) -> int | None:
    try:
        with closing(dial(path)) as connection:
            return peer(connection)[0]
    except OSError:
        return None


def _stop(process: int) -> None:
    handle = os.pidfd_open(process)
    try:
        for number in (signal.SIGTERM, signal.SIGKILL):
            signal.pidfd_send_signal(handle, number)
            if select.select([handle], [], [], STOPPING_SECONDS)[0]:
                return
    finally:
        os.close(handle)
