from contextlib import AsyncExitStack

import pytest

from handrail import Toolbox


@pytest.fixture
async def open_box(ws):
    """Opens toolboxes on the workspace, in `accept_edits` unless told otherwise. `agent` is that table."""
    async with AsyncExitStack() as stack:

        async def opened(model, *, mode="accept_edits", agent=None, settings=None, **options):
            settings = {"agent": {"retry_seconds": 0, **(agent or {})}, **(settings or {})}
            return await stack.enter_async_context(
                Toolbox(ws, model=model, mode=mode, settings=settings, **options)
            )

        yield opened
