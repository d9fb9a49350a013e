"""Takes turns at refreshing a login, with other runs of `wrap` and with the person's unwrapped agent."""

import errno
import fcntl
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from handrail.core.errors import Failed
from handrail.core.logins import LoginSettings

PATIENCE_SECONDS = 25.0
_ABANDONED_SECONDS = 60
_TOUCH_SECONDS = 1
_READ_ONLY = (errno.EACCES, errno.EPERM, errno.EROFS)


@contextmanager
def turn_at(path: str, settings: LoginSettings) -> Iterator[None]:
    """Raises `Failed` if the turn does not come."""
    deadline, beside = time.monotonic() + PATIENCE_SECONDS, os.path.dirname(path)

    def wait_for(take: Callable[[], object]) -> None:
        while True:
            with suppress(BlockingIOError, FileExistsError):
                take()
                return
            if time.monotonic() > deadline:
                raise Failed(f"Another program is refreshing the login in {path}. Try again in a minute.")
            time.sleep(0.02)

    def hold(name: str, flags: int) -> None:
        descriptor = os.open(name, os.O_RDONLY | flags, 0o600)
        held.callback(os.close, descriptor)
        wait_for(partial(fcntl.flock, descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB))
        # A child that is being forked has a copy of the descriptor, so closing would not be enough.
        held.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)

    with ExitStack() as held:
        try:
            # The file itself is replaced at each refresh, and its lock would go with it.
            hold(os.path.dirname(os.path.realpath(path)), os.O_DIRECTORY)
            if settings.lock_file:
                hold(os.path.join(beside, settings.lock_file), os.O_CREAT)
            if settings.lock_folder:
                wait_for(partial(_make, folder := os.path.join(beside, settings.lock_folder)))
                held.enter_context(_kept_fresh(folder))
        except OSError as error:
            if error.errno not in _READ_ONLY:  # There the agent cannot take its own lock either.
                raise Failed(
                    f"Cannot lock the login in {path}: {error.strerror}. Check its folder."
                ) from None
        yield


def _make(folder: str) -> None:
    with suppress(OSError):
        if time.time() - os.stat(folder).st_mtime > _ABANDONED_SECONDS:
            os.rmdir(folder)
    os.mkdir(folder)


@contextmanager
def _kept_fresh(folder: str) -> Iterator[None]:
    done = threading.Event()

    def touch() -> None:
        with suppress(OSError):
            while not done.wait(_TOUCH_SECONDS):
                os.utime(folder)

    try:
        threading.Thread(target=touch, name="handrail-login", daemon=True).start()
        yield
    finally:
        done.set()
        with suppress(OSError):
            os.rmdir(folder)
