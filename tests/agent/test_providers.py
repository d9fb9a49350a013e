import json
import socket
import subprocess
import sys

import pytest

from handrail import Image
from handrail.agent.model import ContextFull, ModelError, Request, UserMessage
from handrail.agent.provider import ProviderModel
from handrail.core.settings import AgentSettings
from handrail.testing import call
from model_server import ModelServer, cut_off, refusal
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
