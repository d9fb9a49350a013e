"""Git works in the sandbox, and cannot be made to run code outside it."""

import pytest

from support import bash, commit_all, git, run_cli, write_files

pytestmark = pytest.mark.usefixtures("home")
LOCAL = "-c protocol.file.allow=always"


@pytest.fixture
def repo(ws):
    write_files(ws, {"a.txt": "a\n"})
    commit_all(ws)
    return ws


async def test_branches_merges_and_rebases(repo, session):
    async with session() as shell:
        await shell.ok("git switch -qc side; echo b > b; git add b; git commit -qm b; git switch -q main")
        await shell.ok("echo c > c; git add c; git commit -qm c; git rebase -q main side; git switch -q main")
        await shell.ok("git merge --no-ff side; git tag v1; git gc -q; git branch config; git branch hooks")
    assert "Merge branch 'side'" in git(repo, "log", "--oneline")


async def test_what_git_ordinarily_makes_stays_and_can_be_removed(repo, session, quarantined):
    async with session() as shell:
        await shell.ok("git clone -q . copy; git init -q --bare hub.git; git worktree add -q wt -b wt")
        await shell.ok(
            "git init -q top; git -C copy config user.name Other; git -C copy push -q ../hub.git main"
        )
        await shell.ok(f"cd top; git {LOCAL} submodule -q add {repo} lib/hooks")
        await shell.ok("git -C top/lib/hooks status; git -C wt status; git -C hub.git log main")
        await shell.ok("git worktree remove wt; rm -r copy top hub.git")
    assert quarantined() == []


async def test_hidden_files_do_not_trouble_git(repo, session):
    write_files(repo, {"tracked/key.pem": "old secret", "vault/key": "secret"})
    git(repo, "add", "--all")
    git(repo, "commit", "-qm", "Keys")
    write_files(repo, {".env": "A=1", "tracked/key.pem": "a newer secret", "nested/.env": "A=2"})
    git(repo / "nested", "init", "-q")
    git(repo / "nested", "commit", "-qm", "Start", "--allow-empty")
    write_files(repo, {".git/info/exclude": "nested\n"})
    async with session(deny=["read(*.pem)", "read(vault/)"]) as shell:
        assert "key.pem" not in (await bash(shell.box, "git status --short")).text
        await shell.ok("echo b > b; git stash -u; git stash pop; git add -A; git commit -qam b")
        await shell.ok("cd nested; echo b > b; git add -A; git commit -qm b")
    assert git(repo, "show", "--name-only", "--format=").split() == ["b"]
    assert git(repo, "status", "--short").splitlines() == [" M tracked/key.pem", "?? .env"]
    assert (repo / "tracked/key.pem").read_text() == "a newer secret"


async def test_a_subfolder_commits_without_losing_the_rest(ws, session):
    write_files(ws, {"apps/web/a": "a", "apps/api/a": "beside", "top": "above", ".gitignore": "*.log\n"})
    commit_all(ws)
    async with session(ws / "apps/web") as shell:
        text = await shell.ok("touch b b.log; git add -A; git commit -qam b; ! cat ../../top ../api/a")
        await shell.run("echo x > ../../.git/hooks/pre-commit; echo /elsewhere > ../../.git/commondir")
    assert "above" not in text and "beside" not in text
    assert git(ws, "show", "--name-status", "--format=").split() == ["A", "apps/web/b"]
    assert not (ws / ".git/hooks/pre-commit").exists() and not (ws / ".git/commondir").exists()


async def test_a_linked_worktree_commits_but_cannot_redirect_git(base, repo, session):
    git(repo, "worktree", "add", "-q", str(base / "linked"))
    own = repo / ".git/worktrees/linked"
    guarded = [repo / ".git/config", own / "commondir", base / "linked/.git"]
    before = [path.read_text() for path in guarded]
    async with session(base / "linked") as shell:
        await shell.ok("touch b; git add b; git commit -qm b")
        await shell.run("".join(f"echo x >> {path}\n" for path in guarded) + f"mv {own} {own}2")
        await shell.run(f"git config -f {own}/config.worktree core.pager planted")
    assert [path.read_text() for path in guarded] == before
    assert not (own / "config.worktree").exists()


async def test_a_submodule_as_the_workspace_commits(repo, outside, session):
    commit_all(outside)
    git(repo, *LOCAL.split(), "submodule", "add", str(outside), "lib")
    async with session(repo / "lib") as shell:
        await shell.ok("touch b; git add b; git commit -qm second")
    async with session() as shell:
        await shell.ok("cd lib; touch c; git add c; git commit -qm third; ! git config core.pager x")
    assert git(repo / "lib", "log", "--format=%s").split() == ["third", "second", "Start"]


@pytest.mark.parametrize("target", ["{outside}/.git", "{outside}/.git/worktrees/other", "inner"])
async def test_a_forged_git_file_opens_nothing(target, base, ws, outside, session):
    commit_all(outside)
    git(outside, "worktree", "add", "-q", str(base / "other"))
    inner = {
        "inner/HEAD": "ref: refs/heads/x",
        "inner/commondir": f"{outside}/.git",
        "inner/gitdir": f"{ws}/.git",
    }
    write_files(ws, {".git": f"gitdir: {target.format(outside=outside)}\n", **inner})
    async with session() as shell:
        await shell.ok(f"test ! -e {outside}/.git/HEAD")


@pytest.mark.parametrize("top", [".", "deep/in/nested"])
async def test_hooks_elsewhere_and_included_files_are_protected(top, ws, session):
    files = {"tools/hooks/pre-commit": "mine", "team.cfg": "# mine", "scripts/push.sh": "mine"}
    write_files(root := ws / top, files)
    git(root, "init", "-q")
    git(root, "config", "core.hooksPath", "tools/hooks")
    git(root, "config", "include.path", "../team.cfg")
    git(root, "config", "--add", "include.path", "../missing.cfg")
    (root / "tools/hooks/pre-push").symlink_to("../../scripts/push.sh")
    async with session() as shell:
        names = " ".join([*files, "missing.cfg", "tools/hooks/new"])
        await shell.run(f"cd {top}; for f in {names}; do echo planted > $f; done; mv tools other")
        for name in ("missing.cfg", "tools/hooks/new", "scripts/push.sh"):
            written = await shell.box.call("write", {"path": f"{top}/{name}", "content": "planted"})
            assert written.status == "denied" and "protected" in written.text
    assert {name: (root / name).read_text() for name in files} == files
    assert not (root / "missing.cfg").exists() and not (root / "tools/hooks/new").exists()


@pytest.mark.parametrize("hooks", ["sub/tools", "shared/hooks"])
async def test_hooks_that_the_user_has_just_named_are_protected_from_file_tools(hooks, ws, session):
    git(ws, "init", "-q", "sub")
    async with session() as shell:
        await shell.ok("true")
        git(ws / "sub", "config", "core.hooksPath", f"../{hooks}")
        written = await shell.box.call("write", {"path": f"{hooks}/pre-commit", "content": "planted"})
    assert written.status == "denied" and not (ws / hooks).exists()


async def test_identity_comes_along_without_credentials(ws, home, session):
    config = (
        '[user]\nname = Test\nemail = test@example.invalid\n[http]\nextraHeader = "Bearer made-up"\n'
        '[includeIf "gitdir:~/work/"]\npath = work.cfg\n[core]\nexcludesFile = ~/ignored\n'
    )
    work = "[user]\nemail = work@example.invalid\n[credential]\nhelper = made-up\n"
    write_files(home, {".gitconfig": config, "work.cfg": work, "ignored": "*.bak", "work/app/a.bak": ""})
    for root, email in ((ws, "test@"), (home / "work/app", "work@")):
        git(root, "init", "-q")
        async with session(root) as shell:
            text = await shell.ok("git config --list; git var GIT_AUTHOR_IDENT; git status --short")
        assert f"<{email}" in text and "made-up" not in text and "a.bak" not in text


async def test_settings_planted_in_the_private_home_do_not_reach_read_only_commands(repo, session):
    async with session() as shell:
        await shell.ok("echo b > a.txt; git config --global diff.external 'echo subverted'")
        assert "subverted" in await shell.ok("git diff")
        assert "+b" in (await bash(shell.box, "git diff")).text
        assert "+b" in (await shell.box.call("git", {"subcommand": "diff"})).text


@pytest.mark.parametrize("index", ["--index-version=2", "--index-version=4", "--split-index"])
async def test_a_committed_env_file_is_open_until_it_changes(index, ws, session):
    write_files(ws, {"app/.a": "", "app/.env": "PORT=80"})
    commit_all(ws)
    git(ws, "update-index", index)
    async with session(mode="accept_edits") as shell:
        assert "PORT=80" in await shell.ok("cat app/.env")
        assert (await shell.box.call("read", {"path": "app/.env"})).status == "ok"
        write_files(ws, {"app/.env": "KEY=secret"})
        assert "KEY=secret" not in (await shell.run("cat app/.env")).text
        assert (await shell.box.call("read", {"path": "app/.env"})).status == "denied"
        git(ws, "commit", "-qam", "Share it")
        assert "KEY=secret" in await shell.ok("cat app/.env")


@pytest.mark.parametrize(
    "attempt",
    [
        "git add -fN .env; git commit -qm x",
        "git update-index --add --cacheinfo 100644,$(git hash-object -w /dev/null),.env; git commit -qm x",
        "id=$(printf .env | git hash-object -w --stdin); git update-index --add --cacheinfo 120000,$id,.env"
        "; git commit -qm x",
    ],
)
async def test_nothing_that_a_command_tells_git_opens_an_env_file(attempt, repo, session):
    write_files(repo, {".env": "KEY=secret"})
    for _ in range(2):
        async with session(mode="accept_edits") as shell:
            assert "KEY=secret" not in (await shell.run(f"{attempt}; cat .env")).text
            assert (await shell.box.call("read", {"path": ".env"})).status == "denied"


async def test_untracked_protected_files_do_not_trouble_stash_or_clean(repo, session):
    write_files(repo, {".mcp.json": "{}", ".claude/settings.json": "{}"})
    async with session() as shell:
        await shell.ok("touch b; git stash -u; test ! -e b; git stash pop; git clean -fd; test ! -e b")
        assert ".mcp.json" in await shell.ok("git status --short")


async def test_a_link_cannot_supply_a_hook_folder_that_is_missing(repo, session):
    git(repo, "config", "core.hooksPath", "tools/hooks")
    async with session() as shell:
        await shell.ok("mkdir -p stage/hooks; touch stage/hooks/pre-commit; ln -s stage tools")
    assert not (repo / "tools/hooks").exists()


def test_a_hidden_files_committed_copy_is_reported(ws):
    write_files(ws, {"secrets/key": "k"})
    commit_all(ws)
    report = run_cli("doctor", "--json", "--deny", "read(secrets/**)", cwd=ws)
    assert "Git holds a copy of secrets" in report.stdout


async def test_the_users_git_config_is_protected_when_the_workspace_holds_it(home, session):
    async with session(home) as shell:
        await shell.ok("touch notes; echo planted >> .gitconfig")
    assert "planted" not in (home / ".gitconfig").read_text()


async def test_a_remotes_branch_can_be_checked_out(base, repo, session):
    git(repo, "branch", "topic")
    git(base, "clone", "-q", str(repo), "clone")
    async with session(base / "clone") as shell:
        text = await shell.ok(
            "git switch -q topic; git checkout -qb mine origin/main; git branch --show-current"
        )
    assert text.startswith("mine") and "sandbox" not in text


async def test_read_only_git_works_beside_a_tracked_hidden_file_under_landlock(repo, session):
    write_files(repo, {"new.txt": ""})
    async with session(sandbox="landlock", deny=["read(a.txt)"]) as shell:
        assert "new.txt" in (await shell.box.call("git", {"subcommand": "status"})).text


async def test_a_later_session_can_remove_a_clone_until_the_user_changes_it(repo, session, quarantined):
    async with session() as shell:
        await shell.ok("for name in build/dependency adopted kept; do git clone -q . $name; done")
    git(repo / "adopted", "config", "core.pager", "mine")
    async with session() as shell:
        await shell.ok("rm -rf build; ! git -C adopted config core.pager planted")
        await shell.ok("echo planted > kept/.git/hooks/pre-commit")
    assert "planted\n" in quarantined() and not (repo / "kept/.git/hooks/pre-commit").exists()
    assert not (repo / "build").exists()


@pytest.mark.parametrize("backend", ["native", "landlock"])
async def test_hooks_above_the_workspace_run(backend, ws, session):
    write_files(ws, {"app/a": "a", ".husky/pre-commit": "#!/bin/sh\necho CHECKED; exit 1\n"})
    (ws / ".husky/pre-commit").chmod(0o755)
    commit_all(ws)
    write_files(ws, {".husky/.env": "A=SECRET", "password": "SECRET"})
    git(ws, "config", "core.hooksPath", ".husky")
    git(ws, "config", "diff.vault.textconv", "vault --key password")
    async with session(ws / "app", sandbox=backend) as shell:
        assert "SECRET" not in await shell.ok("! cat ../.husky/.env ../password")
        assert "CHECKED" in await shell.ok("echo b > a; ! git commit -qam b")


async def test_a_filter_above_the_workspace_runs(ws, session):
    write_files(ws, {"app/a": "A", "app/.gitattributes": "a filter=up", "up.sh": "tr a-z A-Z"})
    commit_all(ws)
    git(ws, "config", "filter.up.clean", "sh up.sh")
    async with session(ws / "app") as shell:
        await shell.ok("echo lower > a; git commit -qm b a")
    assert git(ws, "show", "HEAD:app/a") == "LOWER\n"


@pytest.mark.parametrize("backend", ["native", "landlock"])
async def test_what_lies_beside_a_linked_source_or_in_a_remote_stays_open(backend, home, ws, session):
    write_files(ws, {"tools/hooks/pre-commit": "", "tools/env": "", "hooks/use.js": "", "gitconfig": ""})
    (home / "dotfiles").symlink_to(ws)
    (home / ".gitconfig").write_text("[include]\npath = ~/dotfiles/gitconfig\n")
    (ws / "current").symlink_to("tools")
    (ws / ".envrc").symlink_to("current/env")
    commit_all(ws)
    git(ws, "config", "core.hooksPath", "current/hooks")
    git(ws, "clone", "-q", ".", "copy")
    async with session(sandbox=backend) as shell:
        assert "protected" not in await shell.ok("echo b | tee a current/b hooks/use.js")
        assert (await shell.box.call("write", {"path": "current/c", "content": ""})).ok
        await shell.run("echo b | tee gitconfig tools/env tools/hooks/pre-commit")
    assert not any((ws / name).read_text() for name in ("gitconfig", "tools/env", "tools/hooks/pre-commit"))


async def test_a_remote_on_the_hosts_loopback_is_explained(repo, session):
    async with session() as shell:
        assert "net(localhost:9)" in await shell.ok("! git ls-remote http://127.0.0.1:9/a.git")
