"""Results are masked by whole values, so no cut may fall within one. Every value here is made up."""

import json
from base64 import b32encode
from random import Random

import pytest

from handrail import Toolbox
from loopback import Site
from support import Answers, bash, commit_all, need, write_files

KEY, LONG_KEY = (b32encode(Random(size).randbytes(size)).decode() for size in (25, 2000))
LINE = "keys = " + f"{KEY}," * 2000
"""Nearly every cut of it would split a value."""
EDIT = {"path": "a.txt", "old_string": "old", "new_string": "new"}


def notebook(**cell):
    return json.dumps({"cells": [cell]})


def call(name, **arguments):
    return lambda box, url: box.call(name, arguments)


def fetch(path="", **arguments):
    return lambda box, url: box.call("fetch", {"url": url + path, **arguments})


def after_an_edit(name, **arguments):
    async def calls(box, url):
        await box.call("read", {"path": "a.txt"})
        await box.call("edit", EDIT)
        return await box.call(name, arguments)

    return calls


async def stale_write(box, url):
    await box.call("read", {"path": "a.txt"})
    await bash(box, "echo more >> a.txt")
    return await box.call("write", {"path": "a.txt", "content": ""})


async def huge_blob(box, url):
    await bash(box, "for n in $(seq 210); do head -1 a.txt; done > huge; git add huge; git commit -qm Huge")
    return await box.call("git", {"subcommand": "show", "revision": "HEAD:huge"})


async def references(box, url):
    need("ty")
    return await box.call("references", {"path": "a.py", "line": 1, "symbol": "keys"})


async def stopped_program(box, url):
    return await box.exec("head -c 9000 a.txt; sleep 600", timeout=2)


CALLS = {
    "read": call("read", path="a.txt"),
    "read, long value": call("read", path="long.txt"),
    "grep": call("grep", pattern="keys", path="a.txt"),
    "grep, long value": call("grep", pattern="keys", path="long.txt"),
    "notebook source": call("read", path="source.ipynb"),
    "notebook output": call("read", path="output.ipynb"),
    "closest text": after_an_edit("edit", **EDIT | {"old_string": "keys: " + f"{KEY};" * 4}),
    "what changed": stale_write,
    "delete": call("delete", path="a.txt"),
    "history": after_an_edit("history", step=1),
    "undo": after_an_edit("undo"),
    "bash": call("bash", command="cat a.txt"),
    "preview": call("bash", command="echo more >> a.txt", preview=True),
    "git show": call("git", subcommand="show"),
    "references": references,
    "exec, stopped": stopped_program,
    "git, past its limit": huge_blob,
    "fetch": fetch(max_length=100),
    "fetch, offset": fetch(offset=20, max_length=100),
    "fetch, within a value": fetch(offset=20, max_length=5),
    "fetch, past its limit": fetch(offset=49_900),
    "fetch, error": fetch("/missing"),
}


@pytest.mark.parametrize("case", CALLS)
async def test_no_cut_shows_a_part_of_a_value(ws, case):
    files = {
        "a.txt": f"{LINE}\nold\n",
        "a.py": f"keys = '{KEY * 9}'\n",
        "long.txt": f"keys = {KEY}, {LONG_KEY}\n",
        "source.ipynb": notebook(source=LINE * 2),
        "output.ipynb": notebook(outputs=[{"text": LINE}]),
    }
    write_files(ws, files)
    commit_all(ws)
    write_files(ws, {".env": f"API_KEY={KEY}\nSIGNING_KEY={LONG_KEY}\n"})
    events, person, page = [], Answers("once"), LINE.replace(",", " ").encode()
    settings = {"web": {"max_bytes": 50_000}, "diagnostics": {"timeout": 60}}
    options = {"approver": person, "on_event": events.append, "settings": settings}
    with Site(lambda request: (404 if "missing" in request.path else 200, {}, page)) as site:
        async with Toolbox(ws, allow=[f"net({site.address})"], **options) as box:
            result = await CALLS[case](box, site.url)
    last = [event for event in events if event.call_id == events[-1].call_id]
    assert "[masked]" in f"{result} {last}"
    shown = f"{result} {events} {[request.diff for request in person.requests]}"
    assert [part for key in (KEY, LONG_KEY) for part in (key[:5], key[-5:]) if part in shown] == []
