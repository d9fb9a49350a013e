from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from handrail.wiring.assembly import Assembly


async def add_mcp_servers(assembly: Assembly) -> None:
    pass
