"""The peers that are installed, each running `bash -c true` with the workspace writable and no network."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from pathlib import Path

from benchmarks.speed.timing import process

TRUE = ("bash", "-c", "true")
SYSTEM = [folder for folder in ("/usr", "/lib", "/lib64", "/bin", "/etc", "/dev") if os.path.exists(folder)]

# Each defines run(), so that one text serves the warm and the fresh case.
LIBRARIES = {
    "sandlock": """
from sandlock import Sandbox
def run():
    assert Sandbox(fs_readable={system}, fs_writable=[{workspace!r}]).run({argv}).success
""",
    "nono_py": """
from nono_py import AccessMode, CapabilitySet, sandboxed_exec
caps = CapabilitySet()
for folder in {system}:
    caps.allow_path(folder, AccessMode.READ)
caps.allow_path({workspace!r}, AccessMode.READ_WRITE)
caps.block_network()
def run():
    assert sandboxed_exec(caps, {argv}, cwd={workspace!r}).exit_code == 0
""",
}
SRT_SERVER = """
import { spawnSync } from "node:child_process";
import { createInterface } from "node:readline";
const { SandboxManager } = await import(process.argv[1]);
await SandboxManager.initialize(JSON.parse(process.argv[2]));
for await (const line of createInterface({ input: process.stdin })) {
  const done = spawnSync(await SandboxManager.wrapWithSandbox("true"), { shell: true, stdio: "ignore" });
  SandboxManager.cleanupAfterCommand();
  console.log(done.status);
}
await SandboxManager.reset();
"""


def warm(workspace):
    """Pairs of a name and a context that gives the step."""
    for name, source in _libraries(workspace):
        defined = {}
        exec(source, defined)
        yield name, nullcontext(defined["run"])
    if srt := shutil.which("srt"):
        yield "sandbox-runtime", _srt_server(Path(srt).resolve().with_name("index.js"), workspace)


def fresh(workspace, scratch):
    for name, source in _libraries(workspace):
        yield name, process(sys.executable, "-c", f"{source}run()", cwd=workspace)
    if shutil.which("bwrap"):
        mounts = ("--ro-bind", "/", "/", "--bind", workspace, workspace, "--dev", "/dev", "--proc", "/proc")
        yield "bubblewrap", process("bwrap", "--unshare-all", *mounts, *TRUE, cwd=workspace)
    if shutil.which("srt"):
        (scratch / "srt.json").write_text(_srt_settings(workspace))
        yield "sandbox-runtime", process("srt", "--settings", scratch / "srt.json", "true", cwd=workspace)
    if shutil.which("codex"):
        (scratch / "codex").mkdir(exist_ok=True)
        (scratch / "codex/config.toml").write_text(
            'sandbox_mode = "workspace-write"\ncheck_for_update_on_startup = false\n'
            "[analytics]\nenabled = false\n"
        )
        os.environ["CODEX_HOME"] = str(scratch / "codex")
        yield "codex sandbox", process("codex", "sandbox", "--", *TRUE, cwd=workspace)


def sandlock_running(script, workspace):
    """None if it is not installed. It may read all files, and keeps no history."""
    if not find_spec("sandlock"):
        return None
    from sandlock import Sandbox

    def run():
        sandbox = Sandbox(
            fs_readable=["/"], fs_writable=[str(workspace), "/tmp", os.devnull], cwd=str(workspace)
        )
        done = sandbox.run([shutil.which("bash"), "-c", script])
        assert done.success, done.stderr

    return run


def _libraries(workspace):
    argv = [shutil.which("bash"), *TRUE[1:]]
    for name, source in LIBRARIES.items():
        if find_spec(name):
            yield name.replace("_", "-"), source.format(system=SYSTEM, workspace=str(workspace), argv=argv)


def _srt_settings(workspace):
    files = {"denyRead": [], "allowWrite": [str(workspace)], "denyWrite": []}
    return json.dumps({"network": {"allowedDomains": [], "deniedDomains": []}, "filesystem": files})


@contextmanager
def _srt_server(library, workspace):
    argv = ["node", "--input-type=module", "-e", SRT_SERVER, library, _srt_settings(workspace)]
    with subprocess.Popen(
        argv, cwd=workspace, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as server:

        def run():
            server.stdin.write(b"\n")
            assert server.stdout.readline() == b"0\n"

        yield run
