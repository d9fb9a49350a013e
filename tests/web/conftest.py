from contextlib import ExitStack

import pytest

from handrail import Toolbox
from loopback import Names, Site


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """No real name is looked up, and no real key is at hand."""
    for name in ("BRAVE_API_KEY", "SRC_ENDPOINT", "SRC_ACCESS_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("handrail.network.routing.system_resolver", names := Names())
    return names


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(Site(*arguments))


@pytest.fixture
def toolbox(ws):
    """A toolbox that may reach these hosts."""

    def toolbox(*hosts, **options):
        return Toolbox(ws, mode="accept_edits", allow=[f"net({host})" for host in hosts], **options)

    return toolbox
