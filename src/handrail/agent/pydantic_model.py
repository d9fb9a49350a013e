"""Speaks to a provider through `pydantic_ai.direct`. Slow to import, so `provider.py` does that late."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

from pydantic_ai import exceptions as errors
from pydantic_ai import messages as wire
from pydantic_ai import models
from pydantic_ai.direct import model_request_stream
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from handrail.agent.endings import ending_of
from handrail.agent.model import (
    CallDelta,
    ContextFull,
    Ending,
    ImageRefused,
    ModelError,
    ModelUnavailable,
    Reply,
    Request,
    RequestTooLarge,
    Stream,
    TextDelta,
    ToolCall,
    ToolMessage,
    Usage,
    UserMessage,
)
from handrail.core.result import Status
from handrail.core.wording import clipped, encodable
from handrail.policy.availability import SEARCH_TOOL

_PASSING = (
    errors.ModelRateLimitError,
    errors.ModelUnavailableError,
    errors.ModelServerError,
    errors.ModelConnectionError,
    errors.ModelEmptyResponseError,
    errors.ModelInvalidResponseError,
)
_ABOUT_CONTENT = (400, 415, 422, 500)
"""The statuses with which servers refuse an image. The last is llama.cpp's, for a model that reads none."""


class ProviderConnection:
    def __init__(self, provider: str, name: str, base_url: str | None, key: str | None) -> None:
        try:
            self._model = _model(provider, name, base_url, key)
        except (errors.UserError, ValueError) as error:
            raise ModelError(
                f"Cannot use {provider}:{name}: {_one_line(error)} For a local server, give --base-url."
            ) from None
        self._client: Any = getattr(self._model, "client", None)
        if self._client and hasattr(self._client, "max_retries"):
            self._client.max_retries = 0  # The loop retries, where the user can see it.
        if base_url:
            # The client takes these from the environment, where they are meant for OpenAI alone.
            self._client.organization = self._client.project = None
            self._client._custom_headers = {}
        self._reached = False
        self._local = bool(base_url)
        self._anthropic = provider == "anthropic"
        self._adds_tools = bool(
            self._model.tool_addition_mode or self._model.tool_deferral_mode == "standalone"
        )
        """Whether its API can take a new tool in mid-conversation, and leave the cached prefix as it is."""
        self.context_tokens = self._model.context_window

    async def reply(self, request: Request, stream: Stream) -> Reply:
        tools = [
            ToolDefinition(
                name=tool["name"],
                description=encodable(tool["description"]),
                parameters_json_schema=tool["input_schema"],
                strict=False,
            )
            for tool in request.tools
        ]
        outputs = (each for each in request.messages if isinstance(each, ToolMessage) and self._adds_tools)
        added = {name for each in outputs for name in each.loaded} & {tool.name for tool in tools}
        parameters = models.ModelRequestParameters(
            function_tools=tools,
            introduced_tool_names=added,
            revealed_tool_names=added,
            may_add_deferred_tools=self._adds_tools and any(tool.name == SEARCH_TOOL for tool in tools),
        )
        try:
            async with model_request_stream(
                self._model,
                list(_conversation(request, added, mark_failures=self._anthropic)),
                model_settings=ModelSettings(cache=True) if self._anthropic else None,
                model_request_parameters=parameters,
                instrument=False,
            ) as events:
                self._reached = True
                calls: dict[int, wire.ToolCallPart] = {}
                async for event in events:
                    if delta := _delta(event, calls):
                        await stream(delta)
                response = events.get()
        except (errors.AgentRunError, errors.UserError) as error:
            raise self._translated(error, request) from None
        except Exception as error:
            # The libraries trust a server to keep to its format, and fail in any way where it does not.
            raise ModelError(
                f"The model's reply could not be read: {_one_line(error)} Check the address."
            ) from error
        if response.state == "incomplete" and not response.finish_reason:
            raise ModelUnavailable("The model's stream ended early.")
        return _reply(response)

    async def close(self) -> None:
        if close := getattr(self._client, "close", None):
            with suppress(TypeError):  # Not every provider's client is asynchronous.
                await close()

    def _translated(self, error: Exception, request: Request) -> ModelError:
        said, status = _one_line(error), getattr(error, "status_code", 0)
        if status == 413:
            return RequestTooLarge(f"The request is too large for the model's server: {said}")
        too_long = "exceeds the available context size" in said  # The words of llama.cpp.
        if too_long or isinstance(error, errors.ModelContextWindowExceededError):
            return ContextFull(f"The conversation is too long for the model: {said}")
        if _blames_an_image(error, request):
            return ImageRefused(f"The model would not take an image: {said}")
        if isinstance(error, errors.ModelConnectionError) and error.phase == "connect" and not self._reached:
            address = re.sub("//[^/]*@", "//", str(self._model.base_url))
            return ModelError(f"Cannot reach {address}: {said} Check the address, and that the server is up.")
        said = (
            f"The model's server answered {status}: {said}" if status else f"The model's reply failed: {said}"
        )
        if isinstance(error, errors.ModelAuthenticationError):
            local = "Name the variable that holds its key with --api-key-env."
            return ModelError(f"{said} {local if self._local else 'Check the key.'}")
        if status == 404:
            return ModelError(
                f"{said} Check the model's name, and that any base URL ends as it should (/v1)."
            )
        passing = isinstance(error, _PASSING) or status in (408, 429) or status >= 500
        if passing and not isinstance(error, errors.ModelQuotaExceededError):
            return ModelUnavailable(said, getattr(error, "retry_after", None))
        return ModelError(said)


def _blames_an_image(error: Exception, request: Request) -> bool:
    return (
        (getattr(error, "status_code", 0) in _ABOUT_CONTENT or isinstance(error, errors.UserError))
        and bool(re.search(r"image|multi-?modal", _one_line(error), re.IGNORECASE))
        and any(not isinstance(message, Reply) and message.images for message in request.messages)
    )


def _model(provider: str, name: str, base_url: str | None, key: str | None) -> models.Model[Any]:
    if provider == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        return AnthropicModel(name, provider=AnthropicProvider(api_key=key))
    if provider not in ("openai", "openai-responses"):
        return models.infer_model(f"{provider}:{name}")
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    from handrail.agent.quirks import MendingClient

    if provider == "openai-responses" or not (base_url or os.environ.get("OPENAI_BASE_URL")):
        return OpenAIResponsesModel(name, provider=OpenAIProvider(api_key=key))
    server = OpenAIProvider(api_key=key, base_url=base_url, http_client=MendingClient())
    # Without this, a stream that breaks off would pass for a whole reply.
    profile = OpenAIModelProfile(openai_chat_streaming_requires_finish_reason=True)
    return OpenAIChatModel(name, provider=server, profile=profile)


def _conversation(request: Request, added: set[str], *, mark_failures: bool) -> Iterator[wire.ModelMessage]:
    """Where an API has no mark for a failure, the library would wrap its text in JSON, escapes and all."""
    parts: list[wire.ModelRequestPart] = [wire.SystemPromptPart(encodable(request.system))]
    for _, group in groupby(request.messages, type):
        loaded: list[str] = []
        for message in group:
            if not isinstance(message, Reply):
                parts.append(_request_part(message, mark_failures))
            elif message.text or message.calls:
                if parts:
                    yield wire.ModelRequest(parts)
                yield _response(message)
                parts = []
            if isinstance(message, ToolMessage):
                loaded += (name for name in message.loaded if name in added)
        if loaded:
            parts.append(wire.ToolAvailabilityDeltaPart(tools_added=loaded))
    yield wire.ModelRequest(parts)


def _request_part(message: UserMessage | ToolMessage, mark_failures: bool) -> wire.ModelRequestPart:
    text = encodable(message.text)
    images = [wire.BinaryContent(image.content, media_type=image.media_type) for image in message.images]
    content: Any = [*filter(None, [text]), *images] if images else text or "(no output)"
    if isinstance(message, ToolMessage):
        ok = message.status is Status.OK or not mark_failures
        return wire.ToolReturnPart(
            message.name, content, message.call_id, outcome="success" if ok else "failed"
        )
    return wire.UserPromptPart(content)


def _response(reply: Reply) -> wire.ModelMessage:
    if reply.native:
        with suppress(ValueError):
            [response] = wire.ModelMessagesTypeAdapter.validate_python([reply.native])
            if _calls(response.parts) == reply.calls:
                return response
    parts: list[wire.ModelResponsePart] = [wire.TextPart(encodable(reply.text))] if reply.text else []
    parts += [wire.ToolCallPart(call.name, encodable(call.arguments), call.id) for call in reply.calls]
    return wire.ModelResponse(parts)


def _delta(event: object, calls: dict[int, wire.ToolCallPart]) -> TextDelta | CallDelta | None:
    match event:
        case wire.PartStartEvent(part=wire.TextPart(content=text)):
            return TextDelta(text)
        case wire.PartStartEvent(part=wire.ThinkingPart(content=text)):
            return TextDelta(text, thinking=True)
        case wire.PartStartEvent(index=index, part=wire.ToolCallPart() as call):
            calls[index] = call
            return CallDelta(call.tool_call_id, call.tool_name, _arguments(call))
        case wire.PartDeltaEvent(delta=wire.TextPartDelta(content_delta=text)):
            return TextDelta(text)
        case wire.PartDeltaEvent(delta=wire.ThinkingPartDelta(content_delta=str(text))):
            return TextDelta(text, thinking=True)
        case wire.PartDeltaEvent(index=index, delta=wire.ToolCallPartDelta(args_delta=str(piece))) if (
            index in calls
        ):
            return CallDelta(calls[index].tool_call_id, calls[index].tool_name, piece)
    return None


def _reply(response: wire.ModelResponse) -> Reply:
    text = "".join(part.content for part in response.parts if isinstance(part, wire.TextPart))
    used = response.usage
    usage = Usage(used.input_tokens, used.output_tokens, used.cache_read_tokens, _cost(response))
    reply = Reply(text, _calls(response.parts), usage, _ending(response))
    if any(
        isinstance(part, wire.ThinkingPart) or getattr(part, "provider_details", None)
        for part in response.parts
    ):
        with suppress(ValueError):
            [native] = wire.ModelMessagesTypeAdapter.dump_python([response], mode="json")
            reply = reply._replace(native=native)
    return reply


def _ending(response: wire.ModelResponse) -> Ending:
    """Calls run only after a reason that is known to mean a whole reply."""
    own = (response.provider_details or {}).get("finish_reason")
    reason = str(response.finish_reason or own or "stop")
    ending = ending_of(reason)
    if not ending and (reason == "error" or _calls(response.parts)):
        raise ModelUnavailable(f"The model's reply broke off ({clipped(str(own or reason), 60)}).")
    return ending or "complete"


def _calls(parts: Sequence[object]) -> tuple[ToolCall, ...]:
    return tuple(
        ToolCall(part.tool_call_id, part.tool_name, _arguments(part))
        for part in parts
        if isinstance(part, wire.ToolCallPart)
    )


def _arguments(call: wire.ToolCallPart) -> str:
    if isinstance(call.args, str):
        return call.args
    return call.args_as_json_str() if call.args else ""


def _cost(response: wire.ModelResponse) -> float:
    try:
        return float(response.usage.cost or response.cost().total_price)
    except (LookupError, ValueError):
        return 0


def _one_line(error: Exception) -> str:
    said: Any = getattr(error, "body", None) or getattr(error, "message", None) or error
    while isinstance(said, dict) and (inner := said.get("error") or said.get("message")):
        said = inner
    line = clipped(" ".join(str(said).split()), 300)
    return line if line.endswith((".", "?", "!")) else f"{line}."
