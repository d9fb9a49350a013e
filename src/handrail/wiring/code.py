from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from handrail.wiring.assembly import Assembly


def add_language_servers(assembly: Assembly) -> None:
    pass
