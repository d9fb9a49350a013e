import asyncio
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

from handrail import ConfigError, Context, Execute, Put, Read, Toolbox, Write, tool
from support import Answers, snapshot, until, write_files


def reads_path(arguments, view):
    return [Read(view.resolve(arguments["path"]))]


def writes_path(arguments, view):
    return [Write(view.resolve(arguments["path"]))]


async def test_a_function_gives_the_schema_and_gets_its_context(ws):
    class Point(BaseModel):
        x: int

    @tool(effects=[], summary="Short.")
    def locate(point: Point, context: Context, json: Annotated[bool, Field(description="As JSON.")] = False):
        """Find a point. At length."""
        return [point.x, json, context.session_id, context.turn_id, context.call_id, str(context.workspace)]

    async with Toolbox(ws, sandbox="off", tools=[locate]) as box:
        turn = box.new_turn()
        result = await box.call("locate", {"point": {"x": 1}, "json": True}, call_id="seven")
        assert result.data["value"] == [1, True, box.session_id, turn, "seven", str(ws)]
        (schema,) = (each for each in box.schemas("anthropic") if each["name"] == "locate")
    assert locate.short_description == "Short."
    assert schema["description"] == "Find a point. At length."
    assert schema["input_schema"]["required"] == ["point"]
    assert schema["input_schema"]["properties"] == {
        "point": {"type": "object", "properties": {"x": {"type": "integer"}}, "required": ["x"]},
        "json": {"type": "boolean", "default": False, "description": "As JSON."},
    }


async def test_a_raw_schema_is_enforced(ws):
    schema = {"properties": {"n": {"type": "integer", "minimum": 1}}, "required": ["n"]}

    async def double(n):
        return str(n * 2)

    async with Toolbox(ws, sandbox="off", tools=[tool(double, schema=schema, effects=[])]) as box:
        assert (await box.call("double", {"n": "4"})).text == "8"
        assert (await box.call("double", {"n": 0})).status == "invalid"


@pytest.mark.parametrize(
    "options",
    [{"name": "no spaces"}, {"name": "read"}, {"schema": {"type": "array"}}, {"schema": {"required": 3}}],
)
async def test_a_tool_that_cannot_work_is_refused_at_once(ws, options):
    with pytest.raises(ConfigError):
        async with Toolbox(ws, sandbox="off", tools=[tool(lambda: None, **{"name": "fine"} | options)]):
            pass


@pytest.mark.parametrize("effects", [None, [Execute("true", "/")]], ids=["nothing", "a command"])
async def test_what_is_not_declared_or_not_confined_gets_the_strictest_treatment(ws, effects):
    def scribble():
        (ws / "made").write_text("x")

    scribbler = tool(scribble) if effects is None else tool(scribble, effects=effects)
    async with Toolbox(ws, mode="accept_edits", tools=[scribbler]) as box:
        assert (await box.call("scribble")).status == "denied"
        box.add_approver(Answers("once"))
        assert (await box.call("scribble")).data["changed"] == ["made"]
        await box.undo()
        box.mode = "plan"
        assert (await box.call("scribble")).status == "denied"
    assert snapshot(ws) == {}


async def test_the_context_permits_only_the_approved_effects(ws):
    write_files(ws, {"declared": "A", "other": "B"})

    @tool(effects=reads_path)
    def peek(path: str, really: str, context: Context):
        return context.files.read_bytes(context.files.resolve(really)).decode()

    @tool(effects=writes_path)
    async def create(path: str, really: str, context: Context):
        await context.commit(Put(context.files.resolve(really), b"new", None))

    async with Toolbox(ws, mode="accept_edits", sandbox="off", tools=[peek, create]) as box:
        assert (await box.call("peek", {"path": "declared", "really": "declared"})).text == "A"
        assert (await box.call("peek", {"path": "declared", "really": "other"})).status == "denied"
        assert (await box.call("create", {"path": "a", "really": "b"})).status == "denied"
        assert (await box.call("create", {"path": "a", "really": "a"})).ok
    assert set(snapshot(ws)) == {"declared", "other", "a"}


async def test_an_exception_is_a_result_and_goes_to_the_log(ws):
    @tool(effects=[])
    def broken():
        raise KeyError("colour")

    async with Toolbox(ws, sandbox="off", tools=[broken]) as box:
        result = await box.call("broken")
        assert (result.status, result.text) == ("failed", "`broken` failed: KeyError: 'colour'")
        assert "colour" in (await box.call("logs")).text


async def test_a_plain_function_is_told_of_cancellation(ws):
    seen = []

    @tool(effects=[])
    def patient(context: Context):
        context.emit("output", "so far")
        seen.append(context.cancelled.wait(30))

    events = []
    async with Toolbox(ws, sandbox="off", tools=[patient], on_event=events.append) as box:
        call = asyncio.create_task(box.call("patient", call_id="mine"))
        await until(lambda: any(event.kind == "output" for event in events))
        assert box.cancel("another") == 0 and box.cancel("mine") == 1
        result = await call
        await until(lambda: seen)
    assert result.status == "cancelled" and "so far" in result.text and seen == [True]


async def test_a_long_result_is_cut_and_can_be_paged(ws):
    @tool(effects=[])
    def flood():
        return "".join(f"line {number}\n" for number in range(1, 20_001))

    async with Toolbox(ws, tools=[flood]) as box:
        result = await box.call("flood")
        middle = await box.call("read", {"path": result.data["text_file"], "offset": 10_000, "limit": 1})
    assert len(result.text) <= 50_000 and result.text.endswith("line 20000\n")
    assert "line 10000\n" not in result.text and "line 10000" in middle.text


async def test_a_tool_that_may_write_is_not_shown_or_scheduled_as_a_read(ws):
    @tool(effects=writes_path)
    def stamp(path: str):
        (ws / path).write_text("stamped")

    async with Toolbox(ws, sandbox="off", tools=[stamp], approver=Answers("once")) as box:
        [listed] = [schema for schema in box.schemas("mcp") if schema["name"] == "stamp"]
        _, read = await asyncio.gather(box.call("stamp", {"path": "f"}), box.call("read", {"path": "f"}))
    assert not listed["annotations"]["readOnlyHint"] and "stamped" in read.text


async def test_tools_whose_plans_only_read_overlap(ws):
    both = asyncio.Barrier(2)

    @tool(effects=reads_path)
    async def meet(path: str):
        await asyncio.wait_for(both.wait(), 30)

    async with Toolbox(ws, sandbox="off", tools=[meet]) as box:
        results = await asyncio.gather(*(box.call("meet", {"path": "f"}) for _ in range(2)))
    assert [result.status for result in results] == ["ok", "ok"]


async def test_a_tool_that_exits_only_fails(ws):
    @tool(effects=[])
    async def leave():
        raise SystemExit(2)

    async with Toolbox(ws, sandbox="off", tools=[leave]) as box:
        assert (await box.call("leave")).status == "failed"


async def test_a_tool_that_is_stopped_while_it_writes_names_what_may_have_changed(ws):
    @tool(effects=writes_path)
    async def halfway(path: str):
        box.cancel()
        await asyncio.Event().wait()

    async with Toolbox(ws, mode="accept_edits", sandbox="off", tools=[halfway]) as box:
        result = await box.call("halfway", {"path": "f"})
    assert result.status == "cancelled" and "may already have changed f." in result.text
