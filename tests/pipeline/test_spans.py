import json
import subprocess
import sys

import pytest

from handrail import BlockingToolbox, Toolbox, tool
from support import bash, need_modules, write_files

need_modules("opentelemetry.sdk")

from opentelemetry import trace  # noqa: E402
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider  # noqa: E402


class Recorder(SpanProcessor):
    def __init__(self):
        self.ended = []

    def on_end(self, span):
        self.ended.append(span)


@pytest.fixture
def provider(monkeypatch):
    """The global one can be set only once in a process."""
    provider = TracerProvider(shutdown_on_exit=False)
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return provider


@pytest.fixture
def spans(provider):
    provider.add_span_processor(recorder := Recorder())
    return recorder.ended


def within(name):
    return trace.get_tracer("app").start_as_current_span(name)


def test_a_call_lies_between_its_callers_span_and_its_tools(ws, spans):
    @tool(effects=[])
    def traced() -> str:
        """Start a span."""
        with within("inner"):
            return "done"

    with BlockingToolbox(ws, tools=[traced]) as box, within("turn"):
        box.call("traced", call_id="toolu_1")
        box.check("traced")
    inner, call, turn = spans
    assert (inner.parent, call.parent) == (call.context, turn.context)
    assert (call.name, call.kind, call.status.is_unset) == (
        "execute_tool traced",
        trace.SpanKind.INTERNAL,
        True,
    )
    assert {key: value for key, value in call.attributes.items() if key.startswith("gen_ai.")} == {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "traced",
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.id": "toolu_1",
    }


def test_a_prepared_call_is_one_span(ws, spans):
    with BlockingToolbox(ws) as box:
        with within("asking"):
            prepared = box.prepare("write", {"path": "a", "content": ""})
        with within("answering"):
            box.execute(prepared, "once")
            box.execute(prepared, "once")
        box.prepare("write", {"path": "b", "content": ""})
    asking, call, answering, abandoned = spans
    assert call.parent == asking.context and [link.context for link in call.links] == [answering.context]
    assert call.status.is_unset and abandoned.attributes["error.type"] == "cancelled"


async def test_a_span_says_how_a_call_ended_and_holds_no_content(ws, spans):
    async with Toolbox(ws, mode="accept_edits", deny=["write(PRIVATE)"]) as box:
        await box.call("Bash", {"command": "echo PRIVATE; exit 3"})
        await box.call("read", {"path": "PRIVATE"})
        await box.call("write", {"path": "PRIVATE", "content": "PRIVATE"})
        await box.call("cat PRIVATE", "{PRIVATE", call_id="a PRIVATE id")
    assert [(span.name, span.attributes.get("error.type"), span.status.is_ok) for span in spans] == [
        ("execute_tool bash", None, True),
        ("execute_tool read", "failed", False),
        ("execute_tool write", "denied", False),
        ("execute_tool _OTHER", "invalid", False),
    ]
    assert (spans[0].attributes["process.exit.code"], spans[2].attributes["handrail.verdict"]) == (3, "deny")
    printed = "".join(span.to_json() for span in spans)
    assert "PRIVATE" not in printed and str(ws) not in printed


async def test_content_that_is_asked_for_is_masked(ws, spans):
    secret = "k3J9x-Qm27vLp0Zt84"
    write_files(ws, {".env": f"API_KEY={secret}\n"})
    async with Toolbox(ws, allow=["read(.env)"], settings={"tracing": {"content": True}}) as box:
        await bash(box, "echo shown TOKEN=hunter2")
        assert secret in (await box.call("read", {"path": ".env"})).text
        await box.call("read", {"path": "missing"})
    assert "echo shown" in json.loads(spans[0].attributes["gen_ai.tool.call.arguments"])["command"]
    assert "shown" in json.loads(spans[0].attributes["gen_ai.tool.call.result"])["text"]
    assert "missing" in spans[2].status.description
    printed = "".join(span.to_json() for span in spans)
    assert secret not in printed and "hunter2" not in printed


def test_a_project_cannot_ask_for_content(ws):
    write_files(ws, {".handrail/config.toml": "tracing.content = true"})
    assert not Toolbox(ws).settings.tracing.content


@pytest.mark.parametrize("moment", ["on_start", "on_end"])
async def test_a_broken_processor_fails_no_call(box, provider, caplog, moment):
    broken = Recorder()
    setattr(broken, moment, lambda *arguments, **keywords: 1 / 0)
    provider.add_span_processor(broken)
    assert (await box.call("ls")).ok and "ZeroDivisionError" in caplog.text


def test_a_program_that_does_not_trace_never_imports_the_api(ws):
    program = """
import sys, handrail
with handrail.BlockingToolbox(".") as box:
    print(box.call("bash", {"command": "true"}).status, "opentelemetry" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ws, text=True) == "ok False\n"
