import socket
from contextlib import ExitStack

import pytest

from real_agents.model import Model
from real_agents.programs import AGENTS, KEY
from support import need


@pytest.fixture(autouse=True)
def only_loopback():
    """The agents call their makers whenever they can."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.fail(
            "Real agents run only with no network but loopback. Use scripts/test_agents.", pytrace=False
        )


@pytest.fixture(params=AGENTS)
def name(request):
    """Runs the test for each agent. To choose some, parametrize `name`."""
    return request.param


@pytest.fixture
def scripted(base, ws):
    """`scripted(name, turns)` gives that agent in `ws`, with a scratch home. Options go to its `Model`."""
    with ExitStack() as models:

        def set_up(name, turns, *, key=KEY, **options):
            need(name)
            model = models.enter_context(Model(turns, AGENTS[name].shell_call, **options))
            return AGENTS[name](model, base / "home", ws, key)

        yield set_up
