import json
import os
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from handrail import Result, Toolbox
from handrail.core.settings import AuditSettings
from handrail.pipeline.audit import AuditLog, Caller
from handrail.secrets.masking import Masker
from support import Answers, bash, run_cli, snapshot

masked = Masker().record_of


def open_log(ws, **settings):
    return closing(AuditLog(str(ws), AuditSettings(**settings)))


def fill(log, calls, name="call"):
    for number in range(calls):
        caller = Caller(f"{name}-{number}", "session")
        log.record_decision(caller, "read", {"path": "x" * 200}, None)
        log.record_outcome(caller, Result(), 0)


async def test_every_call_is_recorded_with_each_layers_decision(ws):
    async with Toolbox(ws, approver=Answers("once", "deny")) as box:
        await bash(box, "touch a; exit 3")
        await box.call("write", {"path": "b", "content": ""})
        await box.call("nonesuch", "{")
        await box.prepare("write", {"path": "c", "content": ""})
    calls = [json.loads(line) for line in run_cli("audit", "--json", cwd=ws).stdout.splitlines()]
    assert [call["status"] for call in calls] == ["ok", "denied", "invalid", "cancelled"]
    assert calls[0]["exit_code"] == 3 and calls[0]["duration"] > 0
    assert [(each["layer"], each["verdict"]) for each in calls[1]["decisions"]][-2:] == [
        ("mode", "ask"),
        ("approver", "deny"),
    ]
    filtered = run_cli("audit", "--tool", "w*", "--status", "denied", "--since", "1h", cwd=ws).stdout
    assert "write b" in filtered and "bash" not in filtered and "write c" not in filtered


@pytest.mark.parametrize(
    "given",
    [
        "API_TOKEN=hunter2 make",
        "export db_password='hunter2 and more'",
        "curl -H 'Authorization: Bearer hunter2'",
        "curl -H 'Authorization: Basic hunter2'",
        "login --password hunter2",
        "git clone https://me:hunter2@example.invalid/x",
        '{"apiKey": "hunter2"}',
        "echo ghp_hunter2aaaaaaaaaaaaaaaaaaaaaaaaa",
        "-----BEGIN RSA PRIVATE KEY-----\nhunter2\n-----END RSA PRIVATE KEY-----",
        {"headers": {"X-Api-Key": "hunter2"}},
    ],
)
def test_secrets_are_masked(given):
    assert "hunter2" not in json.dumps(masked(given)) and "[masked]" in json.dumps(masked(given))


def test_ordinary_input_is_kept_and_long_input_is_cut():
    assert masked({"command": "grep -rn token src/"}) == {"command": "grep -rn token src/"}
    assert len(json.dumps(masked({"content": "x" * 10**6, "edits": [[]] * 10**5}))) < 3000


@pytest.mark.parametrize(
    "tampering",
    [
        "UPDATE entries SET body = replace(body, 'read', 'ls') WHERE number = 3",
        "DELETE FROM entries WHERE number = 3",
        "DELETE FROM entries WHERE number < 3",
    ],
)
def test_tampering_breaks_the_chain(ws, tampering):
    with open_log(ws) as log:
        fill(log, 4)
    assert run_cli("audit", "--verify", cwd=ws).returncode == 0
    with closing(sqlite3.connect(log.path, isolation_level=None)) as database:
        database.execute(tampering)
    verified = run_cli("audit", "--verify", cwd=ws)
    assert verified.returncode == 1 and "chain breaks" in verified.stderr


def test_several_writers_keep_one_chain(ws):
    def write(name):
        with open_log(ws) as log:
            fill(log, 50, name)

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, "abcd"))
    with open_log(ws) as log:
        checked = log.verify()
        assert (checked.entries, checked.broken_at) == (400, None) and len(list(log.calls())) == 200


def test_the_log_is_bounded_and_still_verifies(ws):
    with open_log(ws, max_bytes=200_000) as log:
        fill(log, 2000)
        assert log.verify().broken_at is None
        assert list(log.calls())[-1]["call_id"] == "call-1999"
    assert 100_000 < os.path.getsize(log.path) <= 200_000


async def test_a_call_that_cannot_be_recorded_does_not_run(ws):
    async with Toolbox(ws, mode="bypass", sandbox="off") as box:
        with open_log(ws) as log, closing(sqlite3.connect(log.path, isolation_level=None)) as database:
            database.execute("DROP TABLE entries")
        result = await box.call("write", {"path": "f", "content": ""})
    assert result.status == "failed" and "audit log" in result.text and snapshot(ws) == {}


def test_passwords_after_a_user_name_are_masked():
    assert masked("curl -u me:hunter2 x") == "curl -u me:[masked] x"
    assert masked("docker run -u 1000:1000 x") == "docker run -u 1000:1000 x"


@pytest.mark.parametrize("number", [float("nan"), float("inf"), 10**5000], ids=["nan", "inf", "long"])
def test_numbers_that_json_cannot_hold_are_described(number):
    assert json.dumps(masked({"limit": number}), allow_nan=False) == '{"limit": "(a number out of range)"}'


async def test_a_name_that_is_allowed_but_leads_to_a_private_address_is_recorded_as_denied(ws, monkeypatch):
    monkeypatch.setattr("handrail.network.routing.system_resolver", lambda name: ["127.0.0.1"])
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"app.test:{server.getsockname()[1]}"
        script = f"import urllib.request; urllib.request.urlopen('http://{address}', timeout=20)"
        async with Toolbox(ws, mode="accept_edits", allow=["net(app.test)"]) as box:
            await box.call("bash", {"command": f'python3 -c "{script}"'})
    with closing(AuditLog(str(ws), AuditSettings())) as log:
        last = [call for call in log.calls() if call["tool"] == "proxy"][-1]
    assert (last["input"], last["status"]) == ({"address": address}, "denied")
    assert "not a public address" in last["decisions"][0]["reason"]


async def test_a_command_shows_its_exit_code(box, ws):
    await box.call("bash", {"command": "exit 3"})
    await box.call("ls")
    command, listing = run_cli("audit", cwd=ws).stdout.splitlines()
    assert " ok exit 3 " in command and "exit" not in listing
