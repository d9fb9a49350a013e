import asyncio
import os
import signal
import subprocess
import sys
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from handrail import ConfigError
from support import need_backend, need_modules, processes_with, until

need_modules("inspect_ai")
need_backend()

import anyio  # noqa: E402
from inspect_ai.util import (  # noqa: E402
    ComposeConfig,
    OutputLimitExceededError,
    SandboxEnvironmentSpec,
    SandboxUnavailableError,
)
from inspect_ai.util._sandbox._privileged import image_path_lookup, privileged_exec  # noqa: E402
from inspect_ai.util._sandbox.context import init_sandbox_environments_sample  # noqa: E402

from handrail.adapters.inspect_ai import HandrailConfig  # noqa: E402
from handrail.adapters.inspect_ai import HandrailSandboxEnvironment as Provider  # noqa: E402

SECRET = "made-up-1f2e3d4c5b"
TASK = Path(__file__).with_name("inspect_task.py")


@pytest.fixture
async def sample(scratch):
    """Starts one as Inspect does, with its files and setup."""
    async with AsyncExitStack() as opened:

        async def start(config=None, files=None, setup=None):
            made = await init_sandbox_environments_sample(Provider, "task", config, files or {}, setup, {})
            opened.push_async_callback(Provider.sample_cleanup, "task", config, made, False)
            return made["default"].as_type(Provider)

        yield start


def folders(scratch):
    return sorted(scratch.glob("handrail-*"))


async def test_files_and_setup_work_under_rules_on_commands(sample):
    config = HandrailConfig(deny=["bash(git push *)"])
    sandbox = await sample(config, {"data/a": b"given\n"}, b"cp data/a b; command -v python > python")
    assert await sandbox.read_file("b") == "given\n"
    assert (await sandbox.read_file("python")).strip() == str(Path(sys.executable).with_name("python"))
    assert (await image_path_lookup(sandbox, "ls", user=None)).success
    with pytest.raises(PermissionError, match=r"remove the deny rule bash\(git push"):
        await privileged_exec(sandbox, ["git", "push"], user=None)


async def test_a_sample_reaches_neither_another_nor_any_state(sample, base):
    first, second = await sample(files={"a": b"private"}), await sample()
    await first.write_file("/tmp/a", "private")
    state = second.box.workspace.parent / "state"
    for path in (f"{first.box.workspace}/a", "/tmp/a", str(state / "handrail-state")):
        with pytest.raises((PermissionError, FileNotFoundError)):
            await second.read_file(path)
        assert not (await second.exec(["python3", "-c", "open(input())"], path)).success
    assert not (base / "state").exists()


async def test_a_refusal_is_in_stderr_a_secret_is_not_and_changes_can_be_undone(sample, monkeypatch):
    monkeypatch.setenv("MADE_UP_TOKEN", SECRET)
    sandbox = await sample()
    script = "import os; print(os.environ); open('made', 'x'); open('/usr/made-by-a-test', 'x')"
    done = await sandbox.exec(["python3", "-c", script])
    assert "PATH" in done.stdout and SECRET not in done.stdout
    assert "[handrail] The sandbox refused a write to /usr/" in done.stderr
    assert os.listdir(sandbox.box.workspace) == ["made"]
    assert (await sandbox.box.undo()).ok and not os.listdir(sandbox.box.workspace)


async def test_failures_are_of_inspects_kinds(sample):
    sandbox = await sample(HandrailConfig(settings={"limits": {"output_bytes": 1000}}), {"plain": b""})
    assert "cwd absent is not a folder" in (await sandbox.exec(["ls"], cwd="absent")).stderr
    with pytest.raises(PermissionError):
        await sandbox.exec(["./plain"])
    with pytest.raises(OutputLimitExceededError):
        await sandbox.exec(["yes"])
    await sandbox.box.close()
    with pytest.raises(SandboxUnavailableError):
        await sandbox.exec(["true"])


async def test_a_config_file_outranks_the_defaults(sample, base):
    (base / "eval.toml").write_text('mode = "plan"\n[limits]\nedit_bytes = 5\n')
    box = (await sample(str(base / "eval.toml"))).box
    assert (box.mode, box.settings.limits.edit_bytes) == ("plan", 5)
    assert (await sample()).box.mode == "accept_edits"


def test_a_config_comes_back_from_a_log():
    config = HandrailConfig(deny=["net"], settings={"sandbox": {"max_processes": 50}})
    spec = SandboxEnvironmentSpec("handrail", config)
    assert {SandboxEnvironmentSpec.model_validate_json(spec.model_dump_json())} == {spec}


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (HandrailConfig(mode="yolo"), "yolo"),
        (HandrailConfig(settings={"limits": 3}), "limits"),
        ("absent.toml", "absent.toml"),
        (ComposeConfig(services={}), "Give a HandrailConfig"),
    ],
)
async def test_a_bad_config_is_named_and_leaves_nothing(scratch, config, cause):
    for starting in (Provider.task_init("task", config), Provider.sample_init("task", config, {})):
        with pytest.raises(ConfigError, match=cause):
            await starting
    assert not folders(scratch)


async def test_a_sample_that_is_cancelled_while_it_starts_leaves_nothing(scratch):
    async with anyio.create_task_group() as group:
        group.start_soon(Provider.sample_init, "task", None, {})
        while not folders(scratch):
            await asyncio.sleep(0)
        group.cancel_scope.cancel()
    assert not folders(scratch) and not processes_with(str(scratch))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
async def test_an_interrupted_run_leaves_nothing_and_a_killed_one_only_folders(scratch, ws, nap, ending):
    command = f"mkdir -p locked/a; chmod 0 locked; touch started; {nap}"
    with subprocess.Popen([sys.executable, TASK, command], cwd=ws) as run:
        try:
            await until(lambda: len(list(scratch.glob("*/workspace/started"))) == 3, 90)
            await Provider.cli_cleanup(None)
            assert len(folders(scratch)) == 3
        finally:
            run.send_signal(ending)
    await until(lambda: not processes_with(nap.split()[1]))
    assert len(folders(scratch)) == (3 if ending is signal.SIGKILL else 0)
    await Provider.cli_cleanup(None)
    assert not folders(scratch)


async def test_without_cleanup_the_folders_stay_until_they_are_asked_for(scratch, ws, nap):
    command = [sys.executable, TASK, f"touch made; {nap} &", "keep"]
    printed = subprocess.run(command, cwd=ws, text=True, capture_output=True, check=True).stdout
    first, *others = folders(scratch)
    assert (
        str(first) in printed and (first / "workspace/made").exists() and not processes_with(nap.split()[1])
    )
    await Provider.cli_cleanup(first.name)
    assert folders(scratch) == others and len(others) == 2


def test_inspect_finds_it_without_loading_the_toolbox(scratch):
    code = """
import sys
from inspect_ai.util._sandbox.registry import registry_find_sandboxenv
print(registry_find_sandboxenv("handrail").__name__, "handrail.toolbox" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed == "HandrailSandboxEnvironment False\n"
