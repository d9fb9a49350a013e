"""Each call as an OpenTelemetry span, after the GenAI conventions. Tracing never changes a call's result."""

import json
import logging
import re
import sys
from collections.abc import Awaitable, Callable
from functools import lru_cache
from typing import TYPE_CHECKING, TypeVar

from handrail.core.result import Result
from handrail.core.version import VERSION
from handrail.pipeline.call import Call

if TYPE_CHECKING:
    from opentelemetry.trace import Span, Tracer, TracerProvider

log = logging.getLogger(__name__)

T = TypeVar("T")

_OPERATION = "execute_tool"
_NAME = re.compile(r"[\w.:-]{1,200}", re.ASCII)
_OTHER = "_OTHER"
"""The conventions' word for a value that is not one of the known ones."""


def in_span(call: Call, steps: Callable[[], Awaitable[T]]) -> Awaitable[T]:
    """The steps, with the call's span as the current one. Both halves of a prepared call share a span."""
    # A program that traces has imported the API. No other pays for that import.
    if "opentelemetry.trace" in sys.modules:
        try:
            _begin(call)
        except Exception as error:
            log.warning("A span could not be started: %r", error)
    return _as_current(call.span, steps) if call.span else steps()


def end_span(call: Call, result: Result) -> None:
    if not (span := call.span):
        return
    call.span = None
    try:
        try:
            if span.is_recording():
                _describe(span, call, result)
        finally:
            span.end()
    except Exception as error:
        log.warning("A span could not be ended: %r", error)


def _begin(call: Call) -> None:
    from opentelemetry import trace

    if call.span:
        if (executor := trace.get_current_span().get_span_context()).is_valid:
            call.span.add_link(executor)
    elif tracer := _tracer_of(trace.get_tracer_provider()):
        name = _as_name(call, call.name)
        attributes = {
            "gen_ai.operation.name": _OPERATION,
            "gen_ai.tool.name": name,
            "gen_ai.tool.type": "function",
            "gen_ai.tool.call.id": _as_name(call, call.id),
        }
        call.span = tracer.start_span(f"{_OPERATION} {name}", attributes=attributes)


@lru_cache(1)
def _tracer_of(provider: "TracerProvider") -> "Tracer | None":
    """None until the program sets a provider. Other libraries import the API without one."""
    from opentelemetry import trace

    is_idle = isinstance(provider, trace.ProxyTracerProvider | trace.NoOpTracerProvider)
    return None if is_idle else provider.get_tracer("handrail", VERSION)


async def _as_current(span: "Span", steps: Callable[[], Awaitable[T]]) -> T:
    from opentelemetry.trace import use_span

    # An exception's message may quote paths and content.
    with use_span(span, record_exception=False, set_status_on_exception=False):
        return await steps()


def _describe(span: "Span", call: Call, result: Result) -> None:
    from opentelemetry.trace import StatusCode

    name = _as_name(call, call.name)  # By now it is ours, if it was sent in a dialect.
    span.update_name(f"{_OPERATION} {name}")
    exit_code = result.data.get("exit_code")
    attributes = {
        "gen_ai.tool.name": name,
        "error.type": None if result.ok else result.status.value,
        "process.exit.code": exit_code if isinstance(exit_code, int) else None,
        "handrail.verdict": call.decision.verdict.value if call.decision else None,
        "handrail.session.id": call.session.id,
        "handrail.audit.call_id": call.caller.call_id,
    }
    text = None
    if call.session.settings.tracing.content:
        # The audit log's masker. The call's own spares the secrets of a file that it was allowed to read.
        masker = call.session.secrets.masker
        text = masker.hide_in_record(result.text)
        attributes["gen_ai.tool.call.arguments"] = json.dumps(masker.record_of(call.arguments))
        attributes["gen_ai.tool.call.result"] = json.dumps({"text": text}) if result.ok else None
    span.set_attributes({key: value for key, value in attributes.items() if value is not None})
    if not result.ok:
        span.set_status(StatusCode.ERROR, text)


def _as_name(call: Call, sent: object) -> str:
    """A model can send any text where a name belongs."""
    is_name = isinstance(sent, str) and _NAME.fullmatch(sent)
    return call.session.secrets.masker.hide_in_record(str(sent)) if is_name else _OTHER
