"""What two parts of Handrail must agree on."""

import pytest
from tests.support import bash, commit_all, write_files

from handrail.core.settings import McpServerSettings
from handrail.mcp_client.variables import Secrets
from handrail.policy.protected import GIT_CONTROLS
from handrail.secrets.masking import MASK, Masker


@pytest.mark.parametrize("name", ["DB_PASS", "AUTH", "KEY", "PASSPHRASE", "ACCESS_KEY_ID", "apiKeyValue"])
def test_a_secret_name_is_one_to_the_audit_log_and_to_a_server(name):
    assert Masker().record_of({name: "hunter2", "line": f"{name}=hunter2 run"}) == {
        name: MASK,
        "line": f"{name}={MASK} run",
    }
    assert Secrets(McpServerSettings(env={name: "hunter2"}), {}).hide("hunter2") == MASK


async def test_each_control_file_of_git_is_closed_to_file_tools_and_commands(ws, box):
    paths = [f".git/{name}/pre-commit" if name == "hooks" else f".git/{name}" for name in GIT_CONTROLS]
    write_files(ws, {"tamper.sh": "".join(f"echo '[core] fsmonitor = planted' > {p}\n" for p in paths)})
    commit_all(ws)
    for path in paths:
        assert (await box.call("write", {"path": path, "content": "planted"})).status == "denied"
    await bash(box, "sh tamper.sh")
    assert not [path for path in paths if (ws / path).exists() and "planted" in (ws / path).read_text()]
