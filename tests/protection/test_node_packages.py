"""A package in a monorepo gets its dependencies, and nothing else from above or beside it."""

import json
import os

import pytest

from support import commit_all, need, write_files

BACKENDS = ["native", "landlock", "bubblewrap"]
FILES = {
    "package.json": '{"workspaces": ["packages/*", "!packages/excluded"]}',
    ".gitignore": "node_modules/\n",
    "tsconfig.base.json": "{}",
    "node_modules/dep/index.js": "module.exports = 'hoisted'",
    "node_modules/tool/cli.js": "#!/usr/bin/env node\nconsole.log('tool with', require('dep'))",
    "packages/app/package.json": '{"name": "app", "scripts": {"test": "tool && node main.js"}}',
    "packages/app/main.js": "console.log(require('lib'))",
    "packages/lib/package.json": '{"name": "lib"}',
    "packages/lib/index.js": "module.exports = 'sibling with ' + require('dep')",
    "packages/unlinked/package.json": '{"name": "unlinked"}',
    "packages/unlinked/index.js": "unlinked",
    "packages/excluded/package.json": '{"name": "excluded"}',
    "private/package.json": '{"name": "private"}',
}
UNSEEN = [
    ".env", ".npmrc", "notes.txt", "private/notes.txt", "packages/excluded/notes.txt", "packages/lib/.env",
    "packages/lib/.npmrc", "packages/lib/server.key", "packages/lib/deep/.env.local", "node_modules/dep/.env",
    "node_modules/.cache/bundle.js", "packages/lib/id_rsa", "packages/lib/deep/server.key",
]  # fmt: skip


@pytest.fixture
def repo(base):
    top = base / "repo"
    write_files(top, FILES)
    (top / "node_modules/tool/cli.js").chmod(0o755)
    (top / "node_modules/.bin").mkdir()
    links = {".bin/tool": "../tool/cli.js", "lib": "../packages/lib", "excluded": "../packages/excluded"}
    for name, target in links.items():
        (top / "node_modules" / name).symlink_to(target)
    commit_all(top)
    write_files(top, dict.fromkeys(UNSEEN, "KEPT=BACK\n"))
    return top


async def seen(shell, *paths):
    return (await shell.run(f"cat {' '.join(map(str, paths))} 2> /dev/null")).text


@pytest.mark.parametrize("backend", BACKENDS)
async def test_npm_test_finds_hoisted_and_sibling_packages_and_no_secret(repo, session, backend):
    need("node", "npm")
    async with session(repo / "packages/app", sandbox=backend) as shell:
        assert "tool with hoisted\nsibling with hoisted" in await shell.ok("npm test; cat ../../tsconfig*")
        new = {"../lib/.env.new": "KEPT=BACK", "../lib/new.pem": "-----BEGIN PRIVATE KEY-----\nBACK"}
        write_files(repo / "packages/app", new)
        text = await seen(shell, *(repo / name for name in UNSEEN), *new, "../unlinked/index.js")
        assert "BACK" not in text and "unlinked" not in text
        await shell.run("touch ../lib/made ../../node_modules/made; echo > ../../package.json")
        assert "A  new\n" in await shell.ok("touch new; git add -A; git status --short")
    assert not list(repo.rglob("made")) and (repo / "package.json").read_text() == FILES["package.json"]


async def test_pnpms_packages_are_known_by_its_own_list(repo, session):
    (repo / "node_modules/lib").unlink()
    write_files(
        repo, {"package.json": "{}", "pnpm-workspace.yaml": "packages: [packages/**, '!**/excluded/**']"}
    )
    async with session(repo / "packages/app") as shell:
        text = await seen(shell, "../lib/index.js", *(repo / name for name in UNSEEN))
    assert "sibling" in text and "BACK" not in text


@pytest.mark.parametrize("text, is_shown", [("node-linker=hoisted", True), ("_auth=hoisted", False)])
async def test_a_managers_settings_are_shown_only_without_a_login(repo, session, text, is_shown):
    write_files(repo, {".npmrc": text})
    async with session(repo / "packages/app") as shell:
        assert ("hoisted" in await seen(shell, "../../.npmrc")) == is_shown


async def test_links_that_commands_made_open_nothing_later(repo, outside, session, monkeypatch):
    write_files(outside, {"package.json": '{"name": "out"}'})
    (outside / "private.txt").chmod(0o755)
    declared = json.dumps({"workspaces": ["packages/*", "../outside", str(outside)]})
    async with session(repo) as shell:
        await shell.ok(f"""
            echo '{declared}' > package.json; mkdir packages/app/node_modules; rm tsconfig.base.json
            for at in node_modules/out packages/out packages/node_modules; do ln -s {outside} $at; done
            ln -s {outside} packages/app/node_modules/out; ln -s {outside} private/node_modules
            ln -s ../private node_modules/private; ln -s {outside}/private.txt tsconfig.base.json
            ln -s {outside}/private.txt node_modules/.bin/x; ln -s {outside} packages/lib/node_modules
        """)
    (outside / ".bin").mkdir()
    monkeypatch.setenv(
        "PATH", f"{repo}/node_modules/.bin:{repo}/private/node_modules/.bin:{os.environ['PATH']}"
    )
    async with session(repo / "packages/app") as shell:
        text = await seen(shell, outside / "private.txt", repo / "private/notes.txt", "../lib/index.js")
    assert "sibling" in text and "not for the agent" not in text and "BACK" not in text


async def test_a_folder_that_becomes_a_link_during_a_session_is_not_followed(repo, outside, session):
    async with session(repo / "packages/app") as shell:
        (repo / "node_modules").rename(repo / "old")
        (repo / "node_modules").symlink_to(outside)
        result = await shell.run(f"cat {outside}/private.txt", preview=True)
    assert result.data["exit_code"] == 1 and "not for the agent" not in result.text


@pytest.mark.parametrize("backend", BACKENDS[:2])
async def test_programs_of_another_project_on_path_bring_their_packages(repo, session, monkeypatch, backend):
    need("node")
    monkeypatch.setenv("PATH", f"{repo}/node_modules/.bin:{os.environ['PATH']}")
    async with session(sandbox=backend) as shell:
        assert "tool with hoisted" in await shell.ok("tool")
        text = await seen(shell, repo / "packages/lib/index.js", *(repo / name for name in UNSEEN))
    assert "sibling" not in text and "BACK" not in text


async def test_a_home_is_no_monorepo(home, session):
    write_files(home, {"package.json": "KEPT=BACK", "node_modules/a/index.js": "KEPT=BACK", "work/a": "own"})
    async with session(home / "work") as shell:
        text = await seen(shell, "a", "../package.json", "../node_modules/a/index.js")
    assert "own" in text and "BACK" not in text
