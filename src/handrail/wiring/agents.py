from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any
    from typing import Any as Model

    from handrail.pipeline.session import Agent
    from handrail.wiring.assembly import Assembly


def add_agents(assembly: Assembly, model: Model | str | None, toolbox_of: Callable[[Agent], Any]) -> None:
    pass
