"""No confinement. The supervisor still follows process trees, and ends them with the session."""

from handrail.core.ports.sandbox import Backend
from handrail.sandbox.backends.base import Driver

_WARNING = "The sandbox is off: commands have all your files and your network. Set sandbox.backend to auto."


class Off(Driver):
    def describe(self) -> Backend:
        return Backend("off", False, False, False, False, False, (_WARNING,))
