import json
import shutil
import sys
from pathlib import Path

import pytest

from handrail import Toolbox


@pytest.fixture
def scripted(base, ws):
    """Makes a toolbox whose `.x` files go to the scripted server, which lies outside all that is readable."""
    (base / "elsewhere").mkdir()
    script = shutil.copy(Path(__file__).with_name("scripted_server.py"), base / "elsewhere")

    def toolbox(wait=60, timeout=60, deny=(), mode="accept_edits", approver=None, **habits):
        server = {"command": [sys.executable, "-S", script, json.dumps(habits)], "extensions": [".x"]}
        settings = {"lsp": {"fake": server}, "diagnostics": {"wait": wait, "timeout": timeout}}
        return Toolbox(ws, mode=mode, deny=list(deny), approver=approver, settings=settings)

    return toolbox


@pytest.fixture
def real(ws):
    """Makes a toolbox that waits long enough for a real server on a busy machine."""

    def toolbox(ruff=False, mode="accept_edits", **options):
        lsp = {} if ruff else {"ruff": {"enabled": False}}
        settings = {"lsp": lsp, "diagnostics": {"wait": 60, "timeout": 60}}
        return Toolbox(ws, mode=mode, settings=settings, **options)

    return toolbox
