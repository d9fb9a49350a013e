import asyncio
import gzip
import hashlib
import os
import threading

import pytest

from support import snapshot, until

CONTENT = bytes(range(256)) * 10_000
PACKED = gzip.compress(CONTENT)


def staged(base):
    return list((base / "state").rglob("download-*"))


async def test_a_download_lands_with_progress_and_can_be_undone(toolbox, serve, ws, base):
    site, events = serve(lambda request: (200, {}, CONTENT)), []
    (ws / "old").write_text("old")
    before, digest = snapshot(ws), hashlib.sha256(CONTENT).hexdigest()
    async with toolbox(site.address, on_event=events.append) as box:
        for path in ("new/file", "old"):
            result = await box.call("download", {"url": site.url, "path": path, "sha256": digest.upper()})
            assert (ws / path).read_bytes() == CONTENT and result.data["sha256"] == digest
            assert ("replacing" in result.text) is (path == "old") and staged(base) == []
            assert os.stat(ws / path).st_mode == os.stat(ws / "old").st_mode
            await box.undo()
            assert snapshot(ws) == before
    progress = [dict(event.data) for event in events if event.kind == "progress"]
    assert progress[-1] == {"done": len(CONTENT), "total": len(CONTENT)}


@pytest.mark.parametrize(
    ("name", "saved"), [("a.txt", CONTENT), ("a.tar.gz", PACKED)], ids=["text", "archive"]
)
async def test_an_encoding_is_removed_unless_it_is_the_archive_itself(toolbox, serve, ws, name, saved):
    site = serve(lambda request: (200, {"Content-Encoding": "gzip"}, PACKED))
    async with toolbox(site.address) as box:
        await box.call("download", {"url": f"{site.url}/{name}", "path": name})
    assert (ws / name).read_bytes() == saved


@pytest.mark.parametrize(
    ("answer", "more", "words"),
    [
        ((200, {"Content-Length": 99}, b"half"), {}, "broke off"),
        ((404, {}, b"gone"), {}, "404"),
        ((200, {}, CONTENT), {}, "web.download_bytes"),
        ((200, {"Content-Encoding": "gzip"}, PACKED), {}, "web.download_bytes"),
        ((200, {}, b"other"), {"sha256": "0" * 64}, "SHA-256"),
        ((200, {}, b"x"), {"path": "."}, "not a file"),
    ],
)
async def test_a_failure_leaves_everything_as_it_was(toolbox, serve, ws, base, answer, more, words):
    site = serve(lambda request: answer)
    (ws / "file").write_text("old")
    before = snapshot(ws)
    async with toolbox(site.address, settings={"web": {"download_bytes": 1_000_000}}) as box:
        result = await box.call("download", {"url": site.url, "path": "file", **more})
        assert result.status == "failed" and words in result.text
        assert snapshot(ws) == before and staged(base) == []


async def test_a_cancelled_download_leaves_nothing(toolbox, serve, ws, base):
    over = threading.Event()

    def stall(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf")
        over.wait(30)

    site = serve(stall)
    async with toolbox(site.address) as box:
        downloading = asyncio.create_task(box.call("download", {"url": site.url, "path": "file"}))
        await until(lambda: staged(base))
        downloading.cancel()
        await asyncio.wait([downloading])
        over.set()
        await until(lambda: not staged(base))
    assert snapshot(ws) == {}


async def test_both_the_host_and_the_path_must_be_allowed(toolbox, serve, ws):
    site, other = serve(), serve()
    async with toolbox(site.address, deny=["write(locked)"]) as box:
        for url, path in ((site.url, "locked"), (other.url, "free")):
            assert (await box.call("download", {"url": url, "path": path})).status == "denied"
    assert site.seen == other.seen == [] and snapshot(ws) == {}
