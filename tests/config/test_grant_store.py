import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from handrail.config.grants import GrantStore
from handrail.core.decision import Verdict
from handrail.core.errors import ConfigError
from handrail.policy.rules import ANSWERED, Rule
from support import run_cli, write_files

ODD = Rule(Verdict.ALLOW, "script", "python3 - <<'E'\nprint('(a*)\x1b\udcff')\nE", ANSWERED, True)
NEVER = Rule(Verdict.DENY, "bash", "rm a", ANSWERED, True)


def add(workspace, *rules):
    with closing(GrantStore(str(workspace))) as store:
        store.add(rules)


def stored(workspace):
    with closing(GrantStore(str(workspace))) as store:
        return store.load()


def test_looking_makes_no_database(base, ws):
    assert stored(ws) == [] and not (base / "state").exists()


def test_rules_come_back_exactly_once_and_only_in_their_workspace(ws, outside):
    add(ws, ODD, NEVER)
    add(ws, ODD)
    assert (stored(ws), stored(outside), list(ws.iterdir())) == ([ODD, NEVER], [], [])


def test_sessions_add_at_the_same_time(ws):
    rules = [replace(NEVER, pattern=f"rm {number}") for number in range(12)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda rule: add(ws, rule), rules))
    assert set(stored(ws)) == set(rules)


def test_a_damaged_store_is_an_error_since_it_may_hold_denials(base, ws):
    write_files(base, {"state/handrail/grants.db": "not a database" * 100})
    with pytest.raises(ConfigError, match=r"grants\.db"):
        stored(ws)


def test_the_command_lists_and_revokes(ws):
    add(ws, ODD, NEVER)
    shown = run_cli("grants", cwd=ws).stdout
    assert "never   bash(rm a)" in shown and "\\x1b" in shown
    assert run_cli("grants", "--revoke", 1, "--revoke", 9, cwd=ws).returncode == 1 and len(stored(ws)) == 2
    revoked = json.loads(run_cli("grants", "--revoke", 2, "--json", cwd=ws).stdout)
    assert [grant["rule"] for grant in revoked] == ["bash(rm a)"] and stored(ws) == [ODD]
    assert run_cli("grants", "--revoke-all", cwd=ws).returncode == 0 and stored(ws) == []
