import gc
import json
import os
import subprocess
import sys

import pytest

from handrail import BlockingToolbox, ConfigError, Hook, HookReply
from support import need_backend, need_modules, processes_with, until, write_files

need_modules("minisweagent")

SECRET = "made-up-1f2e3d4c5b"
SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
CLASS = "handrail.adapters.mini_swe_agent.HandrailEnvironment"


@pytest.fixture
def make(scratch):
    """The package makes its config folder on import, so that waits until the folder is a scratch one."""
    from minisweagent.environments import get_environment_class

    return get_environment_class(CLASS)


def run(environment, *commands):
    from minisweagent.agents.default import DefaultAgent
    from minisweagent.models.test_models import DeterministicModel, make_output

    model = DeterministicModel(outputs=[make_output("", [{"command": each}], cost=0) for each in commands])
    agent = DefaultAgent(model, environment, system_template="{{system}}", instance_template="{{cwd}}")
    return agent.run(), json.dumps(agent.serialize())


def test_only_a_command_that_succeeds_submits_and_only_its_output(make, ws):
    with BlockingToolbox(ws, mode="accept_edits") as box:
        commands = (
            f"{SUBMIT}; false",
            f"echo first; {SUBMIT}",
            f"{SUBMIT}; echo noise >&2; echo patch | tee a",
        )
        assert run(make(box), *commands)[0] == {"exit_status": "Submitted", "submission": "patch\n"}
        assert box.undo().ok and not os.listdir(ws)


def test_a_submission_that_was_masked_says_so(make):
    ended = run(make(), f"{SUBMIT}; echo +ghp_{'a1B2' * 9}")[0]
    assert ended == {"exit_status": "SubmittedMasked", "submission": "+[masked]\n"}


def test_the_model_reads_refusals_and_timeouts_and_no_secret(make, ws, nap, monkeypatch):
    need_backend()
    write_files(ws, {".env": f"API_KEY={SECRET}\n", "show.sh": "cat .env; env"})
    monkeypatch.setenv("OTHER_TOKEN", SECRET)
    environment = make(cwd=str(ws), env={"A": "given"}, settings={"web_search": {"brave_key": SECRET}})
    refused = "python3 -c \"open('/usr/made-by-a-test', 'x')\""
    _, trajectory = run(environment, "sh show.sh", refused, "", SUBMIT)
    timed_out = environment.execute({"command": nap}, timeout=0.1)
    environment.cleanup()
    assert all(each in trajectory for each in ("API_KEY=", "A=given", "The sandbox refused", "is empty"))
    assert SECRET not in trajectory + repr(environment.get_template_vars())
    assert timed_out["returncode"] == -1 and "timed out" in timed_out["exception_info"]
    assert not environment.box.is_open


def test_a_hook_can_end_the_run(make, ws):
    hook = Hook("pre_tool", lambda given: HookReply(reason="Enough.", halt=True))
    with BlockingToolbox(ws, mode="accept_edits", hooks=[hook]) as box:
        outcome, trajectory = run(make(box), "touch a", SUBMIT)
    assert outcome["exit_status"] == "Halted" and "Enough." in trajectory and not os.listdir(ws)


def test_a_rule_that_would_not_hold_is_an_error(make, ws):
    with pytest.raises(ValueError, match="denny"):
        make(cwd=str(ws), denny=["bash"])
    with pytest.raises(ConfigError, match="keeps its own `deny`"):
        make(BlockingToolbox(ws), deny=["bash"])


async def test_its_own_toolbox_closes_with_it(make, ws, base, nap):
    environment = make(cwd=str(ws))
    environment.execute({"command": f"{nap} &"})
    await until(lambda: processes_with(nap.split()[1]))
    del environment
    gc.collect()
    await until(lambda: not processes_with(nap.split()[1]) and not list(base.glob("state/**/sessions/*")))


def test_the_mini_program_uses_it_by_config_and_leaves_nothing(scratch, ws, base, nap):
    outputs = [
        {"role": "assistant", "content": "", "extra": {"actions": [{"command": command}]}}
        for command in (f"touch made; {nap} &", "git push", SUBMIT)
    ]
    config = {
        "model": {"model_class": "deterministic", "model_name": "scripted", "outputs": outputs},
        "environment": {"environment_class": CLASS, "deny": ["bash(git push *)"]},
    }
    (base / "scripted.yaml").write_text(json.dumps(config))
    command = [
        sys.executable,
        "-m",
        "minisweagent",
        "-c",
        "mini.yaml",
        "-c",
        base / "scripted.yaml",
        "-t",
        "Go.",
    ]
    command += ["--yolo", "--exit-immediately", "-o", base / "trajectory.json"]
    variables = os.environ | {"MSWEA_CONFIGURED": "true"}
    done = subprocess.run(command, cwd=ws, env=variables, input="", text=True, capture_output=True)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    trajectory = (base / "trajectory.json").read_text()
    assert (
        json.loads(trajectory)["info"]["exit_status"] == "Submitted" and "remove the deny rule" in trajectory
    )
    assert os.listdir(ws) == ["made"] and not processes_with(nap.split()[1])
    assert list(base.glob("state/**/workspaces/*")) and not list(base.glob("state/**/sessions/*"))
