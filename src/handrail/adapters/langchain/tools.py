"""Handrail's tools as LangChain's. In a graph, a call that needs approval is an interrupt."""

import asyncio
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool

from handrail.adapters.langchain.nodes import current_pass
from handrail.blocking import BlockingToolbox
from handrail.core.errors import HandrailError
from handrail.core.images import without_oversize
from handrail.core.result import Result
from handrail.toolbox import Toolbox


def handrail_tools(box: Toolbox | BlockingToolbox, *, interrupts: bool = True) -> list[BaseTool]:
    """All the tools, since a graph binds them once. For `invoke` and not `ainvoke`, give a blocking toolbox.

    Resume with `Command(resume=ANSWER)`: True, False, an answer such as "always", or a dict of `answer`,
    `message` and `key`. Without `interrupts`, and outside a graph, the toolbox's approver is asked.
    """
    blocking = box if isinstance(box, BlockingToolbox) else None
    toolbox = box.toolbox if isinstance(box, BlockingToolbox) else box
    shared: dict[str, Any] = {"box": toolbox, "blocking": blocking, "interrupts": interrupts}
    return [
        _HandrailTool(
            name=each["name"], description=each["description"], args_schema=each["inputSchema"], **shared
        )
        for each in box.schemas("mcp", everything=True)
    ]


class _HandrailTool(BaseTool):
    box: Toolbox
    blocking: BlockingToolbox | None
    interrupts: bool

    def _to_args_and_kwargs(
        self, tool_input: Any, tool_call_id: str | None
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (), {"arguments": tool_input, "call_id": tool_call_id}

    def _run(
        self, arguments: dict[str, Any], call_id: str | None, config: RunnableConfig
    ) -> ToolMessage | str:
        if not self.blocking:
            raise HandrailError("These tools are async. Use `ainvoke`, or make them from a BlockingToolbox.")
        return self._message(self.blocking.run(self._call(arguments, call_id, config)), call_id)

    async def _arun(
        self, arguments: dict[str, Any], call_id: str | None, config: RunnableConfig
    ) -> ToolMessage | str:
        if self.blocking:
            return await asyncio.to_thread(self._run, arguments, call_id, config)
        return self._message(await self._call(arguments, call_id, config), call_id)

    async def _call(self, arguments: dict[str, Any], call_id: str | None, config: RunnableConfig) -> Result:
        place = config.get("configurable", {})
        if self.interrupts and (node := current_pass(self.box, place)):
            return await node.call(place, self.name, arguments, call_id)
        return await self.box.call(self.name, arguments, call_id=call_id)

    def _message(self, result: Result, call_id: str | None) -> ToolMessage | str:
        if call_id is None:
            return result.text
        result = without_oversize(result)
        images = [
            {"type": "image", "base64": image.base64, "mime_type": image.media_type}
            for image in result.images
        ]
        return ToolMessage(
            [{"type": "text", "text": result.text}, *images] if images else result.text,
            tool_call_id=call_id,
            name=self.name,
            status="success" if result.ok else "error",
            artifact=result.to_dict(),
        )
