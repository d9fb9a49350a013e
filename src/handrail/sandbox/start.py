"""Choosing a backend and starting it."""

import os
import sys

from handrail.core.errors import SandboxError
from handrail.core.ports.sandbox import Sandbox, SandboxSpec
from handrail.sandbox import wsl
from handrail.sandbox.backends.base import Driver
from handrail.sandbox.backends.bubblewrap import Bubblewrap
from handrail.sandbox.backends.landlock import Landlock
from handrail.sandbox.backends.native import Native
from handrail.sandbox.backends.off import Off
from handrail.sandbox.backends.seatbelt import Seatbelt
from handrail.sandbox.launch import InitProcess
from handrail.sandbox.supervised import SupervisedSandbox

_DRIVERS = {driver.__name__.lower(): driver for driver in (Native, Bubblewrap, Landlock, Seatbelt, Off)}
_STRONGEST_FIRST = {"linux": ("native", "bubblewrap", "landlock"), "darwin": ("seatbelt",)}


def candidates(backend_name: str) -> tuple[str, ...]:
    """The backends to try for this setting, in order."""
    if sys.platform in ("win32", "cygwin"):
        raise SandboxError(
            "Handrail does not run on Windows itself. Install WSL2 (`wsl --install`) and run it there."
        )
    available = _STRONGEST_FIRST.get(sys.platform, ())
    if backend_name == "auto" and available:
        return available
    if backend_name not in (*available, "off"):
        choices = ", ".join((*available, "off"))
        raise SandboxError(f"There is no sandbox {backend_name!r} on {sys.platform}. Choose from: {choices}.")
    return (backend_name,)


def start_sandbox(backend_name: str, spec: SandboxSpec, landlock_abi: int | None = None) -> Sandbox:
    """Start the first backend that passes its self-test. `landlock_abi` stands for an older kernel's."""
    failures = []
    for name in candidates(backend_name):
        try:
            return _start(_driver(name, spec, landlock_abi))
        except (OSError, EOFError, SandboxError) as error:
            failures.append(f"{name}: {getattr(error, 'strerror', None) or error}")
    advice = (
        "Run `handrail doctor` to see how to mend it. To run commands unconfined, set sandbox.backend to off."
    )
    raise SandboxError("\n".join(["The sandbox could not start.", *failures, advice]))


def _start(driver: Driver) -> Sandbox:
    init = InitProcess(driver.init_argv())
    try:
        return SupervisedSandbox(driver, init)
    except BaseException:
        init.discard()
        raise


def _driver(name: str, spec: SandboxSpec, most_abi: int | None) -> Driver:
    if wsl.is_wsl():
        spec = wsl.without_windows(spec, wsl.windows_drives(), spec.search_path)
    for folder in (spec.scratch, spec.private_tmp, spec.private_home, spec.outputs):
        os.makedirs(folder, 0o700, exist_ok=True)
    return _DRIVERS[name](spec, most_abi)
