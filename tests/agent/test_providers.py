import json
import socket
import subprocess
import sys
from itertools import pairwise

import pytest

from handrail import Image
from handrail.agent.model import ContextFull, ModelError, Request, UserMessage
from handrail.agent.provider import ProviderModel
from handrail.core.settings import AgentSettings
from handrail.testing import call
from model_server import ModelServer, cut_off, ended, refusal
from support import need_modules, write_files

need_modules("pydantic_ai", "openai", "anthropic")

pytestmark = pytest.mark.filterwarnings("ignore:Model .* is deprecated")

LOCAL = "qwen3:8b"
NAMES = [LOCAL, "openai-responses:m", "anthropic:claude-sonnet-4-5"]
WRITE = call("write", path="new.txt", content="a line of text\n" * 3)


@pytest.fixture
def at(monkeypatch):
    """The settings that send a model of this name to the server."""

    def settings(server, name):
        if name == LOCAL:
            return {"base_url": server.url}
        for provider in ("OPENAI", "ANTHROPIC"):
            monkeypatch.setenv(f"{provider}_BASE_URL", server.url)
            monkeypatch.setenv(f"{provider}_API_KEY", "a-key")
        return {}

    return settings


async def ask(name, **settings):
    async def ignore(delta):
        pass

    model = ProviderModel(name, AgentSettings(**settings))
    try:
        return await model.reply(Request("Be brief.", [UserMessage("Hello")]), ignore)
    finally:
        await model.close()


@pytest.mark.parametrize("name", NAMES)
async def test_a_task_over_the_wire(ws, open_box, at, name):
    write_files(ws, {"dot.gif": b"GIF89a\x01\x00\x01\x00\x00\x00\x00;", "odd.txt": b"stray \xff byte"})
    reads = [call("read", path="dot.gif"), call("read", path="odd.txt"), call("ls", "{broken")]
    events = []
    with ModelServer(["Writing it now.", WRITE, *reads], "All done.") as server:
        box = await open_box(name, agent=at(server, name))
        outcome = await box.loop(on_event=events.append).run(
            "Go \udcff", images=[Image("image/png", b"mine")]
        )
    assert (outcome.reason, outcome.text, outcome.usage[:2]) == ("", "All done.", (2000, 100))
    assert "".join(event.text for event in events if event.kind == "text") == "Writing it now.All done."
    assert sum(event.kind == "diff" and "draft" in event.data for event in events) > 1
    sent = json.dumps(server.requests[1])
    assert all(sent.count(f'"c1_{number}"') == 2 for number in range(1, 5))
    assert all(part in sent for part in ("The workspace is", "old_string", "R0lGODlh", "bWluZQ=="))
    assert server.requests[0]["model"] == name.removeprefix("anthropic:").removeprefix("openai-responses:")


@pytest.mark.parametrize("name", NAMES)
async def test_rate_limits_and_dropped_streams_are_retried_and_run_nothing(ws, open_box, at, name):
    troubles = [
        refusal(429, "Slow down", **{"Retry-After": "0"}),
        refusal(529, "Overloaded"),
        cut_off(WRITE, abruptly=True),
        cut_off("The start of a long answer", abruptly=False),
        lambda request: None,
    ]
    events = []
    with ModelServer(*troubles, "Whole.") as server:
        box = await open_box(name, agent=at(server, name))
        outcome = await box.loop(on_event=events.append).run("Go")
    retries = [event.text for event in events if event.kind == "retry"]
    assert (outcome.reason, outcome.text, len(retries), len(server.requests)) == ("", "Whole.", 5, 6)
    assert "429: Slow down." in retries[0] and not (ws / "new.txt").exists()


@pytest.mark.parametrize(
    ("name", "reason", "stop", "told"),
    [
        (LOCAL, "length", "done", True),
        (LOCAL, "content_filter", "refusal", False),
        (LOCAL, "abort", "done", False),
        (NAMES[1], "max_output_tokens", "done", True),
        (NAMES[1], "content_filter", "refusal", False),
        (NAMES[1], "max_messages", "done", False),
        (NAMES[2], "max_tokens", "done", True),
        (NAMES[2], "model_context_window_exceeded", "done", True),
        (NAMES[2], "refusal", "refusal", False),
        (NAMES[2], "a_new_reason", "done", False),
    ],
)
async def test_no_call_runs_from_a_reply_that_is_not_whole(ws, open_box, at, name, reason, stop, told):
    with ModelServer(ended([WRITE, call("bash", command="touch b")], reason), "Done.") as server:
        outcome = await (await open_box(name, agent=at(server, name))).loop().run("Go")
    assert (outcome.stop, list(ws.iterdir())) == (stop, [])
    assert json.dumps(server.requests[-1]).count("Not run: the reply was cut off") == 2 * told


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "answer", [refusal(400, "Could not process image"), refusal(413, "Too many bytes", "request_too_large")]
)
async def test_a_thread_goes_on_without_an_image_that_the_server_refuses(ws, open_box, at, name, answer):
    write_files(ws, {"dot.gif": b"GIF89a\x01\x00\x01\x00\x00\x00\x00;"})
    with ModelServer(call("read", path="dot.gif"), answer, call("ls"), "Done.") as server:
        assert (await (await open_box(name, agent=at(server, name))).loop().run("Go")).ok
    sent = list(map(json.dumps, server.requests))
    assert ["R0lGODlh" in each for each in sent] == [False, True, False, False]
    assert "An image is not shown" in sent[-1]


def without_cache_marks(value):
    if isinstance(value, dict):
        return {key: without_cache_marks(each) for key, each in value.items() if key != "cache_control"}
    return list(map(without_cache_marks, value)) if isinstance(value, list) else value


@pytest.mark.parametrize("name", ["anthropic:claude-opus-5", NAMES[2], "openai-responses:gpt-5.5"])
async def test_each_request_extends_the_last_through_searches_and_a_resume(ws, open_box, at, name):
    searches = [call("tool_search", query=query, limit=1) for query in ("mkdir", "copy")]
    with ModelServer(
        [searches[0], call("ls")], searches[1], "Found.", call("mkdir", path="d"), "Made."
    ) as server:
        box = await open_box(name, agent=at(server, name))
        assert (await box.loop().run("Go")).ok
        await box.close()
        assert (await (await open_box(name)).loop(resume="latest").run("Go on")).ok and (ws / "d").is_dir()
    requests = without_cache_marks(server.requests)
    for earlier, later in pairwise(requests):
        listed = [
            [tool for tool in each["tools"] if not tool.get("defer_loading")] for each in (earlier, later)
        ]
        assert listed[0] == listed[1]
        assert all(earlier.get(key) == later.get(key) for key in ("system", "instructions"))
        before, after = (each.get("messages") or each["input"] for each in (earlier, later))
        assert after[: len(before)] == before
    assert ['"destination"' in json.dumps(each) for each in requests] == [False, False, True, True, True]


async def test_chat_completions_are_given_a_loaded_tool_at_the_end_of_the_list(open_box, at):
    with ModelServer(call("tool_search", query="mkdir", limit=1), "Found.") as server:
        await (await open_box(LOCAL, agent=at(server, LOCAL))).loop().run("Go")
    first, second = (request["tools"] for request in server.requests)
    assert second[:-1] == first and second[-1]["function"]["name"] == "mkdir"


async def test_signed_thinking_goes_back_after_a_resume_and_the_cost_is_known(open_box, at):
    with ModelServer([{"thinking": "Hmm.", "signature": "SIGNED"}, call("ls")], "Done.") as server:
        box = await open_box(NAMES[2], agent={**at(server, NAMES[2]), "max_turns": 1})
        assert (await box.loop().run("Go")).usage.cost > 0
        await box.close()
        box = await open_box(NAMES[2])
        assert (await box.loop(resume="latest").run()).ok
    assert server.requests[1]["messages"][1]["content"][0]["signature"] == "SIGNED"


@pytest.mark.parametrize(
    ("answer", "kind", "said"),
    [
        (refusal(401, "Who are you"), ModelError, "401: Who are you. .*--api-key-env"),
        (refusal(404, "No such\nmodel"), ModelError, "404: No such model. Check the model's name"),
        (refusal(429, "Pay up", "insufficient_quota"), ModelError, "Pay up"),
        (refusal(400, "Too many tokens", "context_length_exceeded"), ContextFull, "too long"),
        (
            refusal(400, "the request exceeds the available context size", "exceed_context_size_error"),
            ContextFull,
            "long",
        ),
        (refusal(400, "This model's maximum context length is 4096 tokens."), ContextFull, "too long"),
        (
            (200, {"Content-Type": "text/html"}, b"<html>Sign in</html>"),
            ModelError,
            "web page. Check the address",
        ),
    ],
)
async def test_what_a_retry_cannot_mend_is_one_clear_error(answer, kind, said):
    with ModelServer(answer) as server, pytest.raises(ModelError, match=said) as raised:
        await ask("m", base_url=server.url)
    assert type(raised.value) is kind and len(server.requests) == 1


async def test_a_server_that_is_not_up_is_an_error_at_once():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{bound.getsockname()[1]}"
        with pytest.raises(ModelError, match=f"Cannot reach http://{address}") as raised:
            await ask("m", base_url=f"http://user:password@{address}")
    assert type(raised.value) is ModelError


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "body",
    [
        b"<html>Sign in</html>",
        b"data: {broken\n\n",
        b"data: [1]\n\n",
        b'data: {"error": "Out of memory"}\n\n',
        b"data: \xff\n\n",
    ],
)
async def test_a_server_that_speaks_something_else_gives_a_model_error(at, name, body):
    with ModelServer((200, {"Content-Type": "text/event-stream"}, body)) as server, pytest.raises(ModelError):
        await ask(name, **at(server, name))


@pytest.mark.parametrize(
    ("name", "sent"), [(LOCAL, LOCAL), ("openai:m", "m"), ("anthropic:m", "anthropic:m")]
)
async def test_a_base_url_gets_chat_completions_and_a_key_only_when_named(monkeypatch, name, sent):
    for variable in (
        "OPENAI_API_KEY",
        "OPENAI_ORG_ID",
        "OPENAI_ADMIN_KEY",
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
    ):
        monkeypatch.setenv(variable, "SECRET")
    for variable in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(variable, "X-Gateway-Key: SECRET")
    with ModelServer("Hi.") as server:
        await ask(name, base_url=server.url)
        await ask(name, base_url=server.url, api_key_env="OPENAI_API_KEY")
    assert ["SECRET" in str(seen.headers) for seen in server.seen] == [False, True]
    assert (server.seen[0].path, server.requests[0]["model"]) == ("/chat/completions", sent)


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
async def test_a_provider_takes_its_own_variables(monkeypatch, provider):
    with ModelServer("Hi.") as server:
        monkeypatch.setenv(f"{provider.upper()}_BASE_URL", server.url)
        with pytest.raises(ModelError, match=f"Set the environment variable {provider.upper()}_API_KEY"):
            await ask(f"{provider}:m")
        monkeypatch.setenv(f"{provider.upper()}_API_KEY", "the-key\n")
        assert (await ask(f"{provider}:m")).text == "Hi."
    assert "the-key" in str(server.seen[0].headers)


@pytest.mark.parametrize(
    ("name", "said"), [("gpt", "Write anthropic:NAME"), (LOCAL, "Cannot use qwen3:8b.* give --base-url")]
)
async def test_a_name_without_a_known_provider_is_refused(name, said):
    with pytest.raises(ModelError, match=said):
        await ProviderModel(name, AgentSettings()).connect()


async def test_a_missing_extra_names_the_fix(monkeypatch):
    monkeypatch.setitem(sys.modules, "handrail.agent.pydantic_model", None)
    with pytest.raises(ModelError, match=r'pip install "\.\[models\]"'):
        await ProviderModel("m", AgentSettings(base_url="http://127.0.0.1")).connect()


def test_a_session_with_a_model_loads_no_provider_until_it_is_used(ws):
    script = (
        "import sys, handrail, handrail.testing\n"
        "with handrail.BlockingToolbox('.', model='openai:m') as box:\n"
        "    print(box.call('list_agents').ok, {'pydantic_ai', 'openai', 'anthropic'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ws, text=True) == "True set()\n"
