"""Real package managers and git, against registries on loopback."""

import io
import json
import tarfile
import zipfile

import pytest

from handrail import Toolbox
from handrail.core.effects import Escalate
from loopback import Site, make_certificate
from support import Answers, bash, commit_all, git, need, write_files


@pytest.fixture
def registry(stack, base):
    """Serves `files` by path as https://site.test."""
    certificate, files = make_certificate(base), {}

    def respond(request):
        path = request.path.partition("?")[0]
        kind = "text/html" if path.endswith("/") else "application/octet-stream"
        return (200, {"Content-Type": kind}, files[path]) if path in files else (404, {}, b"")

    site = stack.enter_context(Site(respond, certificate))
    site.files, site.certificate, site.url = files, certificate, f"https://site.test:{site.port}"
    return site


@pytest.fixture
def install(ws, registry, names, monkeypatch):
    """Runs a script in the sandbox, where the registry is approved once and its authority inherited."""
    monkeypatch.setattr("handrail.network.routing.system_resolver", names)
    for name in ("PIP_CERT", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"):
        monkeypatch.setenv(name, registry.certificate)

    async def install(script):
        write_files(ws, {"install.sh": script})
        approver, allow = Answers("once", "deny"), [f"net({registry.address})"]
        async with Toolbox(ws, mode="accept_edits", allow=allow, approver=approver) as box:
            result = await bash(box, "bash install.sh")
        assert result.data["exit_code"] == 0 and len(approver.requests) == 1, result.text

    return install


async def test_pip_installs(registry, ws, install):
    need("pip")
    wheel, info = io.BytesIO(), "tiny-1.0.dist-info"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("tiny.py", "")
        archive.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
    registry.files["/tiny-1.0-py3-none-any.whl"] = wheel.getvalue()
    registry.files["/simple/tiny/"] = b'<!DOCTYPE html><a href="/tiny-1.0-py3-none-any.whl">tiny</a>'
    await install(
        "PIP_CONFIG_FILE=/dev/null PIP_EXTRA_INDEX_URL= pip install --disable-pip-version-check "
        f"--target lib --index-url {registry.url}/simple tiny"
    )
    assert (ws / "lib/tiny.py").exists()


async def test_npm_installs(registry, base, ws, install):
    need("npm")
    manifest, packed = {"name": "tiny", "version": "1.0.0"}, io.BytesIO()
    write_files(base, {"package/package.json": json.dumps(manifest)})
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.add(base / "package", "package")
    versions = {"1.0.0": manifest | {"dist": {"tarball": f"{registry.url}/tiny.tgz"}}}
    registry.files["/tiny.tgz"] = packed.getvalue()
    registry.files["/tiny"] = json.dumps({"dist-tags": {"latest": "1.0.0"}, "versions": versions}).encode()
    await install(
        "echo {} > package.json; npm install --globalconfig none --no-audit --no-update-notifier "
        f"--fetch-retries 0 --registry {registry.url} tiny"
    )
    assert (ws / "node_modules/tiny/package.json").exists()


def test_git_clones_from_a_host_that_an_escalation_opened(gateway, registry, ws, base, run, rules):
    write_files(ws, {"a.txt": "cloned"})
    commit_all(ws)
    git(ws, "update-server-info")
    stored = (path for path in (ws / ".git").rglob("*") if path.is_file())
    registry.files |= {f"/{path.relative_to(ws / '.git')}": path.read_bytes() for path in stored}
    rules.allowed.clear()
    admitted = gateway.admit(Escalate(hosts=("site.test",)))
    output = run(admitted, f"GIT_SSL_CAINFO={registry.certificate} git clone {registry.url} copy")
    assert (base / "copy/a.txt").exists() and rules.asked == [], output
