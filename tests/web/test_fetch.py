import asyncio
import gzip
import re
import threading
from base64 import b64encode

import pytest

from handrail import Toolbox
from handrail.core.cutting import LONGEST_SECRET
from loopback import make_certificate, upstream_to
from support import Answers, processes_with, until

HTML = {"Content-Type": "text/html; charset=iso-8859-1"}
LOGIN = f"Basic {b64encode(b'me:secret').decode()}"


def answering(body, headers=None, status=200):
    return lambda request: (status, headers or {}, body)


def redirecting(**targets):
    def respond(request):
        target = targets.get(request.path[1:])
        return (302, {"Location": target}, b"") if target else (200, {}, b"arrived")

    return respond


async def fetch(box, url, **more):
    return await box.call("fetch", {"url": url, **more})


async def test_html_comes_as_markdown_or_raw(toolbox, serve):
    site = serve(answering(b"<script>x()</script><h1>Caf\xe9</h1>", HTML))
    async with toolbox(site.address) as box:
        assert (await fetch(box, site.url)).text == "# Café"
        assert (await fetch(box, site.url, raw=True)).text.endswith("<h1>Café</h1>")


async def test_a_name_is_judged_before_it_is_resolved_and_resolved_once(toolbox, serve, names):
    site = serve()
    async with toolbox("site.test", site.address) as box:
        refused = await fetch(box, f"http://new.test:{site.port}/")
        assert refused.status == "denied" and "net(new.test" in refused.text
        assert (await fetch(box, f"http://site.test:{site.port}/")).text == "hello"
    assert names.asked == ["site.test"]
    assert [request.headers["Host"] for request in site.seen] == [f"site.test:{site.port}"]


@pytest.mark.parametrize("host", ["site.test", "127.0.0.1", "0x7f000001", "[::ffff:7f00:1]"])
async def test_bypass_does_not_open_loopback(ws, serve, host):
    site = serve()
    async with Toolbox(ws, mode="bypass") as box:
        result = await fetch(box, f"http://{host}:{site.port}/")
    assert result.status == "denied" and "net(127.0.0.1" in result.text and site.seen == []


async def test_each_redirect_is_judged_and_its_address_checked(toolbox, serve):
    other = serve()
    site = serve(
        redirecting(away=other.url, named=f"http://site.test:{other.port}/", file="file:///x", on="/on")
    )
    async with toolbox(site.address, "site.test") as box:
        away, named, file, loop = [
            await fetch(box, f"{site.url}/{p}") for p in ("away", "named", "file", "on")
        ]
    assert away.status == named.status == "denied" and other.seen == []
    assert f"redirects to {other.url}" in away.text and "not a public address" in named.text
    assert file.status == loop.status == "failed" and "web.max_redirects" in loop.text


async def test_a_yes_to_a_redirect_opens_a_private_address_for_that_call_alone(toolbox, serve):
    other = serve()
    site = serve(redirecting(away=other.url, named=f"http://site.test:{other.port}/"))
    async with toolbox(site.address, "site.test", approver=Answers("once")) as box:
        assert (await fetch(box, f"{site.url}/away")).text.startswith("hello")
        assert (await fetch(box, f"{site.url}/named")).status == "denied"
    assert len(other.seen) == 1


async def test_a_login_follows_a_redirect_only_within_its_origin(toolbox, serve):
    other = serve()
    site = serve(redirecting(first="/second", second=other.url))
    async with toolbox(site.address, other.address) as box:
        result = await fetch(box, f"http://me:secret@{site.address}/first")
    assert [request.headers["Authorization"] for request in site.seen + other.seen] == [LOGIN, LOGIN, None]
    assert f"Redirected to {other.url}" in result.text and "secret" not in repr(result)


async def test_a_prompt_about_a_redirect_stops_the_clock(toolbox, serve, monkeypatch):
    site = serve(lambda request: redirecting(go=f"http://new.test:{site.port}/")(request))
    loop, skipped = asyncio.get_running_loop(), []
    monkeypatch.setattr(loop, "time", lambda now=loop.time: now() + sum(skipped))

    async def slow_approver(request):
        later = loop.create_future()
        loop.call_later(31, later.set_result, None)
        skipped.append(31)
        await later
        return "once"

    async with toolbox(site.address, approver=slow_approver, settings={"web": {"timeout": 30}}) as box:
        assert (await fetch(box, f"{site.url}/go")).text.startswith("arrived")
    assert skipped


async def test_parts_fit_the_result_and_join_to_the_page(toolbox, serve):
    text = "".join(f"{number} é\n" for number in range(20_000))
    site = serve(answering(text.encode()))
    async with toolbox(site.address) as box:
        parts, offset = [], 0
        while offset is not None:
            result = await fetch(box, site.url, offset=offset)
            offset = result.data["next_offset"]
            assert len(result.text) <= 50_000 and (offset is None or f"offset={offset}" in result.text)
            parts.append(re.sub(r"\n\n\[Characters .*\]$", "", result.text))
        assert "".join(parts) == text and len(parts) == 4 and len(site.seen) == 1
        assert (await fetch(box, site.url, max_length=3)).text.startswith("0 é\n\n[Characters 0 to 3 of")
        assert "past the end" in (await fetch(box, site.url, offset=10**7)).text
        assert (await fetch(box, site.url, max_length=500_001)).status == "invalid"


async def test_what_a_body_expands_to_is_capped(toolbox, serve):
    bomb = gzip.compress(gzip.compress(b"a" * 10_000_000) * 1000)
    site = serve(answering(bomb, {"Content-Encoding": "gzip, gzip"}))
    async with toolbox(site.address) as box:
        result = await fetch(box, site.url)
    assert result.data["characters"] == 10 * 1024 * 1024 - LONGEST_SECRET and "web.max_bytes" in result.text


@pytest.mark.parametrize(
    ("respond", "words"),
    [
        (answering(b"\x89PNG", {"Content-Type": "image/png"}), "`download`"),
        (answering(b"no such page", status=404), "404.\n\nno such page"),
        (answering(b"plain", {"Content-Encoding": "gzip"}), "decompressed"),
        (answering(b"half", {"Content-Length": 99}), "broke off"),
    ],
)
async def test_failures_name_their_cause(toolbox, serve, respond, words):
    site = serve(respond)
    async with toolbox(site.address) as box:
        result = await fetch(box, site.url)
    assert result.status == "failed" and words in result.text


async def test_a_server_that_drips_meets_the_deadline(toolbox, serve):
    def drip(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        while not threading.Event().wait(0.02):
            request.wfile.write(b".")

    site = serve(drip)
    async with toolbox(site.address, settings={"web": {"timeout": 0.3}}) as box:
        result = await fetch(box, site.url)
    assert result.status == "timed_out" and "web.timeout" in result.text


async def test_a_conversion_that_runs_away_is_ended_and_the_loop_goes_on(toolbox, serve):
    site = serve(answering(b"<b><i>x" * 1_400_000, HTML))
    converter = "handrail.web.markdown\x007.125"
    async with toolbox(site.address, settings={"web": {"timeout": 2.125}}) as box:
        fetching = asyncio.create_task(fetch(box, site.url))
        await until(lambda: processes_with(converter))
        assert (await fetching).status == "timed_out" and not processes_with(converter)


async def test_a_certificate_must_be_trusted_and_fit_the_name(toolbox, serve, base, monkeypatch):
    certificate = make_certificate(base)
    site = serve(answering(b"secure"), certificate)
    async with toolbox("*.test", site.address) as box:
        assert "SSL_CERT_FILE" in (await fetch(box, f"https://site.test:{site.port}/")).text
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", certificate)
    async with toolbox("*.test", site.address) as box:
        assert (await fetch(box, f"https://site.test:{site.port}/")).text == "secure"
        assert "mismatch" in (await fetch(box, f"https://other.test:{site.port}/")).text


@pytest.mark.parametrize("way", ["plain", "tls", "upstream"])
async def test_blanks_before_a_colon_are_forgiven(toolbox, serve, base, monkeypatch, way):
    sloppy = b"HTTP/1.1 103 \r\nLink : a\r\n\r\n"
    sloppy += b"HTTP/1.1 200 OK\r\nContent-Length\t: 10\r\n\r\na : b\n\nc :, no more"
    certificate = make_certificate(base)
    site = serve(lambda request: request.connection.sendall(sloppy), way != "plain" and certificate)
    monkeypatch.setenv("SSL_CERT_FILE", certificate)
    if way == "upstream":
        monkeypatch.setenv("ALL_PROXY", serve(upstream_to(site)).url)
    async with toolbox("site.test", site.address) as box:
        result = await fetch(box, f"{'http' if way == 'plain' else 'https'}://site.test:{site.port}/")
    assert result.text == "a : b\n\nc :"


async def test_a_redirect_that_is_not_ascii_keeps_its_bytes(toolbox, serve):
    site = serve(redirecting(utf8="/?q=\xc3\xbc", legacy="/?q=\xfc"))
    async with toolbox(site.address) as box:
        for path in ("utf8", "legacy", "?q=ü"):
            assert (await fetch(box, f"{site.url}/{path}")).text.startswith("arrived")
    assert [each.path for each in site.seen if "?" in each.path] == ["/?q=%C3%BC", "/?q=%FC", "/?q=%C3%BC"]


async def test_the_upstream_proxy_is_used(toolbox, serve, base, monkeypatch):
    certificate = make_certificate(base)
    site = serve(answering(b"secure"), certificate)
    upstream = serve(upstream_to(site))
    monkeypatch.setenv("ALL_PROXY", f"http://me:secret@{upstream.address}")
    monkeypatch.setenv("SSL_CERT_FILE", certificate)
    async with toolbox("far.invalid", site.address, approver=Answers("once")) as box:
        assert (await fetch(box, "http://far.invalid/")).text == "from the upstream"
        assert (await fetch(box, f"https://site.test:{site.port}/")).text == "secure"
    assert [request.headers["Proxy-Authorization"] for request in upstream.seen] == [LOGIN, LOGIN]
    assert "Proxy-Authorization" not in site.seen[0].headers
