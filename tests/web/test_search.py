import json
from urllib.parse import parse_qsl, urlsplit

import pytest

KEY = "key-0123456789"
RESULTS = [{"url": f"https://a.test/{n}", "title": f"T{n}", "content": "two\nlines"} for n in range(30)]
BRAVE_HIT = {"url": "https://a.test/", "title": "A &amp; B", "description": "<strong>x</strong> &lt;y&gt;"}
BRAVE = {"type": "search", "web": {"results": [BRAVE_HIT]}}


def as_json(body, status=200, headers=None):
    return status, {"Content-Type": "application/json", **(headers or {})}, json.dumps(body).encode()


def as_stream(*events):
    text = "".join(f"event: {kind}\ndata: {json.dumps(data)}\n\n" for kind, data in events)
    return 200, {"Content-Type": "text/event-stream"}, text.encode()


def asked(request):
    url = urlsplit(request.path)
    return url.path, dict(parse_qsl(url.query))


@pytest.fixture
def search(toolbox, serve):
    """Asks a service that gives these answers in turn. Gives the result, and the service's requests."""

    async def search(service, *answers, also=(), **arguments):
        site = serve(lambda request: answers[min(len(site.seen), len(answers)) - 1])
        settings = {
            "searxng": {"web_search": {"searxng_url": f"{site.url}/under/"}},
            "brave": {"web_search": {"brave_url": site.url, "brave_key": KEY}},
            "sourcegraph": {"sourcegraph": {"url": site.url, "token": KEY}},
        }[service]
        async with toolbox(site.address, *also, settings=settings) as box:
            result = await box.call(next(iter(settings)), {"query": "a&b é", **arguments})
        assert KEY not in repr(result)
        return result, site.seen

    return search


async def test_search_tools_are_listed_only_when_they_can_work(toolbox, monkeypatch):
    async def listed():
        async with toolbox(settings={"features": {"deferred_tools": False}}) as box:
            return {schema["name"] for schema in box.schemas("mcp")} & {"web_search", "sourcegraph"}

    assert await listed() == set()
    monkeypatch.setenv("BRAVE_API_KEY", KEY)
    assert await listed() == {"web_search"}
    monkeypatch.setenv("SRC_ACCESS_TOKEN", KEY)
    assert await listed() == {"web_search", "sourcegraph"}


@pytest.mark.parametrize(("arguments", "count"), [({}, 8), ({"max_results": 20}, 20)])
async def test_searxng(search, arguments, count):
    result, [request] = await search("searxng", as_json({"results": RESULTS}), **arguments)
    assert asked(request) == ("/under/search", {"q": "a&b é", "format": "json"})
    assert result.text.startswith("1. T0\n   https://a.test/0\n   two lines\n\n2. ")
    assert len(result.data["results"]) == count


@pytest.mark.parametrize(
    "headers",
    [
        {"X-RateLimit-Remaining": "0, 900", "X-RateLimit-Reset": "0, 86400"},
        {"X-RateLimit-Limit": "50, 0", "X-RateLimit-Remaining": "0, 0", "X-RateLimit-Reset": "0, 86400"},
        {"Retry-After": "Sat, 01 Jan 2000 00:00:00 GMT"},
    ],
    ids=["some of the month is left", "the month has no limit", "a date"],
)
async def test_brave_waits_out_a_short_rate_limit(search, headers):
    limited = as_json({}, 429, headers)
    result, [_, request] = await search("brave", limited, as_json(BRAVE), max_results=3)
    assert asked(request) == ("/res/v1/web/search", {"q": "a&b é", "count": "3"})
    assert request.headers["X-Subscription-Token"] == KEY and request.headers["Accept"] == "application/json"
    assert result.text == "1. A & B\n   https://a.test/\n   x <y>"


@pytest.mark.parametrize("arguments", [{"max_results": 21}, {"query": ""}, {"query": "word " * 51}])
async def test_what_the_engine_would_refuse_is_not_sent(search, arguments):
    result, requests = await search("brave", as_json(BRAVE), **arguments)
    assert result.status == "invalid" and requests == []


async def test_sourcegraph(search):
    place = {"type": "content", "repository": "r", "path": "a.go"}
    chunk = place | {"chunkMatches": [{"content": "one\ntwo\n", "contentStart": {"line": 4}}]}
    line = place | {"lineMatches": [{"line": "old", "lineNumber": 0}]}
    symbol = place | {"type": "symbol", "symbols": [{"kind": "FUNCTION", "name": "f"}]}
    progress = {"matchCount": 9, "skipped": [{"title": "result limit hit"}]}
    events = [("matches", [chunk, line]), ("filters", []), ("matches", [symbol]), ("progress", progress)]
    result, [request] = await search("sourcegraph", as_stream(*events, ("done", {})))
    assert asked(request) == ("/.api/search/stream", {"q": "a&b é", "v": "V3", "cm": "true", "display": "10"})
    assert request.headers["Authorization"] == f"token {KEY}" and result.data["total"] == 9
    assert result.text.split("\n\n") == [
        "r a.go\n  5: one\n  6: two",
        "r a.go\n  1: old",
        "r a.go\n  function f",
        "Left out: result limit hit.",
    ]


MONTH_USED = {"X-RateLimit-Remaining": "1, 0", "X-RateLimit-Reset": "1, 86400"}


@pytest.mark.parametrize(
    ("service", "answer", "status", "words"),
    [
        ("searxng", (403, {}, b"<html>Forbidden"), "failed", "search.formats"),
        ("searxng", (429, {}, b"Too Many Requests"), "failed", "limiter"),
        ("searxng", (200, {}, b"<html>"), "failed", "web_search.searxng_url"),
        (
            "searxng",
            as_json({"results": [], "unresponsive_engines": [["e", "timeout"]]}),
            "failed",
            "e: timeout",
        ),
        ("searxng", as_json({"results": [None, {}]}), "ok", "No results"),
        ("brave", as_json({"error": {"detail": f"{KEY} is bad"}}, 422), "failed", "[masked] is bad"),
        ("brave", as_json({}, 429, MONTH_USED), "failed", "in 86,400 s"),
        ("brave", as_json({}, 429, MONTH_USED | {"X-RateLimit-Limit": "1, 2000"}), "failed", "in 86,400 s"),
        ("brave", as_json({"type": "search"}), "ok", "No results"),
        ("brave", as_json({"web": {"results": [BRAVE_HIT | {"title": KEY}]}}), "ok", "[masked]"),
        ("sourcegraph", (401, {}, b"Invalid access token."), "failed", "SRC_ACCESS_TOKEN"),
        ("sourcegraph", (429, {"Retry-After": 60}, b""), "failed", "in 60 s"),
        ("sourcegraph", as_stream(("error", {"message": "bad query"})), "failed", "bad query"),
        (
            "sourcegraph",
            as_stream(("alert", {"title": "No repositories"})),
            "ok",
            "No repositories\nThe search broke",
        ),
        ("sourcegraph", as_stream(("matches", [1])), "failed", "sourcegraph.url"),
    ],
)
async def test_other_answers_are_explained(search, service, answer, status, words):
    result, requests = await search(service, answer)
    assert result.status == status and words in result.text and len(requests) == 1


@pytest.mark.parametrize("service", ["brave", "sourcegraph"])
async def test_a_key_does_not_follow_a_redirect_to_another_origin(search, serve, service):
    other = serve()
    await search(service, (307, {"Location": other.url}, b""), also=[other.address])
    assert KEY not in str(other.seen[0].headers)


async def test_the_token_of_one_server_is_not_sent_to_another(toolbox, serve, monkeypatch):
    site = serve(lambda request: as_stream(("done", {})))
    monkeypatch.setenv("SRC_ENDPOINT", "https://work.invalid")
    monkeypatch.setenv("SRC_ACCESS_TOKEN", KEY)
    async with toolbox(site.address, settings={"sourcegraph": {"url": site.url}}) as box:
        assert (await box.call("sourcegraph", {"query": "x"})).text == "No matches."
    assert "Authorization" not in site.seen[0].headers


@pytest.mark.parametrize("status", [200, 401])
async def test_a_password_from_the_configured_url_is_not_echoed(toolbox, serve, status):
    def echo(request):
        said = f"{request.headers['Authorization']} is me:op@n-url or op%40n-url"
        return as_json({"error": said, "results": [{"url": "https://a.test/", "title": said}]}, status)

    site = serve(echo)
    settings = {"web_search": {"searxng_url": f"http://me:op%40n-url@{site.address}"}}
    async with toolbox(site.address, settings=settings) as box:
        result = await box.call("web_search", {"query": "a"})
    assert "Basic [masked] is me:[masked] or [masked]" in result.text and "n-url" not in repr(result)


async def test_a_password_that_is_a_word_of_the_api_leaves_the_answer_readable(toolbox, serve):
    site = serve(lambda request: as_json({"results": [{"url": "https://a.test/", "title": "results"}]}))
    settings = {"web_search": {"searxng_url": f"http://me:results@{site.address}"}}
    async with toolbox(site.address, settings=settings) as box:
        assert (await box.call("web_search", {"query": "a"})).text == "1. [masked]\n   https://a.test/"
