"""The supervisor hears only of children that end. Commands start with every signal at its default."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:
    import _signal as signal

CATCHABLE = tuple(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP})


def block_all() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, CATCHABLE)


def watch_children() -> int:
    """A descriptor that becomes readable when a child has ended."""
    heard, tell = os.pipe()
    os.set_blocking(tell, False)
    signal.set_wakeup_fd(tell, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, set(CATCHABLE) - {signal.SIGCHLD})
    return heard


def ignored() -> list[int]:
    """Those that a program would inherit as ignored. Handlers do not outlive exec."""
    return [number for number in CATCHABLE if signal.getsignal(number) == signal.SIG_IGN]


def reset() -> None:
    for number in ignored():
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


def allow_interruption() -> None:
    signal.signal(signal.SIGUSR1, lambda *_: None)


def accept_interruption() -> None:
    """For this thread alone."""
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGUSR1})


def interrupt(thread: int) -> None:
    signal.pthread_kill(thread, signal.SIGUSR1)
