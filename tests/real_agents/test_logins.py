"""The real agents under `wrap`, with a stored login that is made up and has expired."""

import json

import pytest

from loopback import Site, upstream_to
from real_agents.makers import certify, log_in
from real_agents.model import as_json
from support import HANDRAIL, need_backend, write_files
from token_server import MARK, Issuer

WRAP = (HANDRAIL, "wrap", "--")
MODEL_PATHS = ("/v1/messages", "/backend-api/codex/responses", "/v1internal:streamGenerateContent")
SEARCH = f"""
{{ env; cat /proc/[0-9]*/environ; }} > $TMPDIR/variables 2> /dev/null
grep -rlaE -D skip '{MARK}[0-9a-f]{{40}}' "$HOME" "$TMPDIR" "$scratch" > real 2> /dev/null
grep -rla -D skip standin "$HOME" > stand-ins 2> /dev/null
"""
"""It leaves the names of files, so nothing can be masked on the way."""


@pytest.fixture
def issuer(name):
    return Issuer(jwts=name in ("codex", "opencode"), rotates=name != "gemini")


@pytest.fixture
def agent(base, ws, scripted, name):
    need_backend()
    write_files(ws, {"search.sh": f"scratch={base}{SEARCH}"})
    tls, authority = certify(base)
    agent = scripted(name, ["sh search.sh; true"], tls=tls)
    with Site(upstream_to(agent.model)) as proxy:
        agent.variables |= dict.fromkeys(("https_proxy", "HTTPS_PROXY"), proxy.url)
        agent.variables |= dict.fromkeys(("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"), str(authority))
        yield agent


def test_both_stay_logged_in_and_the_sandbox_holds_no_token(agent, issuer, base, ws):
    file = log_in(agent, issuer)
    write_files(base, {"state/handrail/logins/spare.json": issuer.refresh})
    agent.finish(*WRAP)
    assert issuer.count == 2 and len(issuer.asked) == 1 and "client_id" in issuer.asked[0]
    assert agent.model.credentials == {issuer.access}
    assert issuer.access in file.read_text() and issuer.refresh in file.read_text()
    assert (ws / "real").read_text() == "" and file.name in (ws / "stand-ins").read_text()

    agent.finish()
    assert len(issuer.asked) == 1 and agent.model.credentials == {issuer.access}
    assert str(file) in (ws / "real").read_text()


def test_a_refused_refresh_leaves_the_persons_file(agent, issuer):
    file = log_in(agent, issuer)
    before = file.read_bytes()
    issuer.refresh = "revoked"
    agent.model.routes |= dict.fromkeys(MODEL_PATHS, lambda request: as_json({}, 401))
    done = agent.run(*WRAP)
    assert issuer.asked and done.returncode != 0 and MARK not in done.stdout + done.stderr
    assert file.read_bytes() == before


@pytest.mark.parametrize("name", ["opencode"])
def test_opencodes_other_logins_are_stand_ins_too(agent, issuer, ws):
    file, other = log_in(agent, issuer), Issuer()
    copilot = f"{MARK}{'c0' * 20}"
    logins = {
        "github-copilot": {"type": "oauth", "access": copilot, "refresh": copilot, "expires": 0},
        "unknown": {"type": "oauth", "access": other.id, "refresh": f"{MARK}{'d1' * 20}", "expires": 0},
    }
    file.write_text(json.dumps(json.loads(file.read_text()) | logins))
    agent.finish(*WRAP)
    assert agent.model.credentials == {issuer.access, copilot} and (ws / "real").read_text() == ""
    assert json.loads(file.read_text()).items() >= logins.items()
