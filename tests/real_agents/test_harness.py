"""The agents with no Handrail around them. If one of these fails, the fault is in the harness."""

import json
import ssl
from urllib.request import urlopen

import pytest

from loopback import make_certificate
from real_agents.model import as_json
from real_agents.programs import DELEGATIONS, HAND_BACK, KEY, TASK


def test_an_agent_makes_single_and_parallel_calls(scripted, ws, name):
    agent = scripted(name, ["echo $((6 * 7)) > made", ["cat made", "echo $((7 * 8))"]])
    agent.finish()
    _, first, second = agent.model.results
    assert (ws / "made").read_text() == "42\n" and "42" in first and "56" in second
    assert agent.model.credentials == {KEY} and agent.shell_tool in agent.model.tools


@pytest.mark.parametrize("name", DELEGATIONS)
def test_a_subagent_follows_its_own_script(scripted, name):
    turns = ["echo $((111 * 3))", *HAND_BACK.get(name, ())]
    agent = scripted(name, [DELEGATIONS[name], "echo $((111 * 4))"], subagents={TASK: turns})
    agent.finish()
    assert "333" in agent.model.subagents[TASK].results[0] and "444" in agent.model.results[1]


def test_the_model_speaks_tls_and_serves_further_routes(scripted, base):
    certificate = make_certificate(base)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    routes = {"/token": lambda request: as_json({"got": request.body.decode()})}
    agent = scripted("claude", ["echo $((111 * 5))"], tls=tls, routes=routes)
    agent.finish(variables={"NODE_EXTRA_CA_CERTS": certificate})
    assert "555" in agent.model.results[0]
    trusting = ssl.create_default_context(cafile=certificate)
    with urlopen(f"{agent.model.url}/token", b"old", context=trusting) as reply:
        assert json.load(reply) == {"got": "old"}
