"""Local servers follow the chat completions format loosely."""

import asyncio
import gzip
import json

import pytest

from model_server import ModelServer
from support import need_modules, until, write_files

need_modules("pydantic_ai", "openai")

A, B = '{"path":"a.txt"}', '{"path":"b.txt"}'
USAGE = {"prompt_tokens": 100, "completion_tokens": 7, "total_tokens": 107}


def piece(arguments, name=None, **more):
    return {"function": {"name": name, "arguments": arguments}, **more}


def stream(*deltas, finish="stop", end="data: [DONE]\n\n", gap="\n\n", **more):
    choices = [{"index": 0, "delta": delta} for delta in deltas]
    choices += [{"index": 0, "finish_reason": finish}] if finish else []
    events = [f"data: {json.dumps({'choices': [each], **more}, ensure_ascii=False)}{gap}" for each in choices]
    return 200, {"Content-Type": "text/event-stream"}, "".join([f": ping{gap}", *events, end]).encode()


def calling(*pieces, **options):
    return stream(*({"tool_calls": [each]} for each in pieces), **options)


def whole(**message):
    completion = {"object": "chat.completion", "choices": [{"index": 0, "message": message}], "usage": USAGE}
    body = gzip.compress(json.dumps(completion, indent=2).encode())
    return 200, {"Content-Type": "application/json", "Content-Encoding": "gzip"}, body


TWO_READS = {
    "no ids": calling(piece(A, "read", index=0), piece(B, "read", index=1)),
    "one id": calling(piece(A, "read", index=0, id="x"), piece(B, "read", index=1, id="x")),
    "one index": calling(piece(A, "read", index=0, id="x"), piece(B, "read", index=0, id="y")),
    "one index and one id": calling(piece(A, "read", index=0, id="x"), piece(B, "read", index=0, id="x")),
    "no index": calling(piece("", "read", id="x"), piece(A), piece(B[:5], "read", id="y"), piece(B[5:])),
    "the name in each piece": calling(
        *(piece(part, "read", index=0, id="x") for part in (A[:5], A[5:], "")), piece(B, "read", index=1)
    ),
    "a new id in each piece": calling(
        piece(A[:5], "read", index=0, id="x"), piece(A[5:], "", index=0, id="y"), piece(B, "read", index=1)
    ),
    "interleaved": calling(
        piece(A[:5], "read", index=0),
        piece(B[:5], "read", index=1),
        piece(A[5:], index=0),
        piece(B[5:], index=1),
    ),
    "objects": calling(piece(json.loads(A), "read", index=0, id=1), piece(json.loads(B), "read", index=1)),
    "no finish reason": calling(piece(A, "read", index=0), piece(B, "read", index=1), finish=None),
    "not streamed": whole(content=None, tool_calls=[piece(A, "read", id="x"), piece(B, "read", id="x")]),
}


@pytest.fixture
def run(open_box):
    async def running(*turns, events=None, **agent):
        with ModelServer(*turns) as server:
            box = await open_box("m", agent={"base_url": server.url, **agent}, sandbox="off")
            return await box.loop(on_event=None if events is None else events.append).run("Go"), server

    return running


@pytest.mark.parametrize("quirk", TWO_READS)
async def test_two_calls_stay_two_and_each_is_answered_under_an_id_of_its_own(ws, run, quirk):
    write_files(ws, {"a.txt": "apple", "b.txt": "pear"})
    events = []
    outcome, server = await run(TWO_READS[quirk], "Done.", events=events)
    assert (outcome.reason, len(server.requests)) == ("", 2)
    calls, results = server.requests[1]["messages"][2]["tool_calls"], server.results()
    assert [call["function"] for call in calls] == [{"name": "read", "arguments": each} for each in (A, B)]
    assert [results[call["id"]].split()[-1] for call in calls] == ["apple", "pear"]
    assert {event.call_id for event in events if event.kind == "title"} == set(results)


@pytest.mark.parametrize(
    "answer",
    [
        whole(content="a\u2028b"),
        stream({"content": "a\u2028"}, {"content": "b"}, usage=USAGE),
        stream({"content": "a\u2028b"}, usage=USAGE, gap="\r\n\r\n", end=""),
        stream({"content": "a\u2028b"}, usage=USAGE, finish=None, end="data: [DONE]"),
        stream({"content": "<think>Hmm.</think>"}, {"content": "a\u2028b"}, usage=USAGE),
    ],
    ids=["not streamed", "totals in each chunk", "no end mark", "no last line end", "thinking tags"],
)
async def test_text_and_usage_arrive_once(run, answer):
    outcome, server = await run(answer)
    assert (outcome.text, outcome.usage[:2], len(server.requests)) == ("a\u2028b", (100, 7), 1)


@pytest.mark.parametrize("arguments", ['{"path": "a', "[1]", "null", ""])
async def test_broken_arguments_go_back_as_json_since_servers_parse_the_history(run, arguments):
    outcome, server = await run(calling(piece(arguments, "read", index=0, id="x")), "Done.")
    [call] = server.requests[1]["messages"][2]["tool_calls"]
    assert outcome.ok and isinstance(json.loads(call["function"]["arguments"]), dict)
    assert server.results()["x"].startswith("The arguments")


async def test_a_call_without_a_name_is_asked_for_again(run):
    outcome, server = await run(calling(piece(A, index=0, id="x")), "Done.")
    assert (outcome.text, len(server.requests)) == ("Done.", 2)


async def test_a_whole_completion_that_breaks_off_or_is_empty_is_retried(run):
    json_type = {"Content-Type": "application/json"}
    outcome, server = await run(
        (200, json_type, b'{"choices": [{"mess'), (200, json_type, b'{"choices": []}'), "Done."
    )
    assert (outcome.text, len(server.requests)) == ("Done.", 3)


async def test_the_token_limit_holds_without_usage(run):
    outcome, server = await run(calling(piece("{}", "ls", index=0)), max_tokens=500)
    assert (outcome.stop, outcome.usage.tokens, len(server.requests)) == ("max_tokens", 0, 1)


async def test_an_empty_reply_is_asked_for_again_unless_work_came_before_it(run):
    empty, events = stream({"content": ""}), []
    outcome, server = await run(empty, calling(piece("{}", "ls", index=0)), empty, events=events)
    assert outcome.ok and len(server.requests) == 3 and "without a word" in events[-1].text
    outcome, _ = await run(empty, retries=1)
    assert outcome.reason == "The model's reply was empty. Gave up after 2 tries."


async def test_pieces_are_passed_on_as_they_come_and_cancelling_hangs_up(open_box):
    hung_up, events = [], []

    def trickle(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n" + stream({"content": "So"}, finish=None, end="")[2])
        hung_up.append(request.rfile.read())

    with ModelServer(trickle) as server:
        loop = (await open_box("m", agent={"base_url": server.url}, sandbox="off")).loop(
            on_event=events.append
        )
        running = asyncio.create_task(loop.run("Go"))
        await until(lambda: events)
        loop.cancel()
        assert (events[0].text, (await running).stop) == ("So", "cancelled")
        await until(lambda: hung_up)
