"""Ordinary git prints no hidden file, and no login."""

import pytest

from handrail import Toolbox
from support import Answers, bash, commit_all, git, run_cli, write_files

pytestmark = pytest.mark.usefixtures("home")

DENY = ["read(vault/**)", "read(*.private)"]
FILES = (
    "vault/a b.txt",
    "vault/gone",
    "src/gone.private",
    ".env",
    "src/gone.pem",
    "src/.env.gone",
    "gone-serviceAccount.json",
)
PRINTING = [
    "log -p", "log -p --text", "log --word-diff -p", "log -p --no-textconv", "show HEAD~1", "reflog -p",
    "diff-tree -p HEAD~1", "whatchanged -p", "grep . HEAD~1", "grep -a . HEAD~2", "diff HEAD~2",
    "diff HEAD~2 HEAD", "-C src log -p", "archive HEAD | tar xO",
    "format-patch --stdout --root",
]  # fmt: skip


@pytest.fixture
def repository(ws):
    """Each hidden file has two versions. Some are gone since."""
    write_files(ws, {name: f"KEY=1first-WORD {name}\n" for name in FILES} | {"src/open": "old-plain\n"})
    commit_all(ws)
    write_files(ws, {name: f"KEY=2second-WORD {name}\n" for name in FILES} | {"src/open": "new-plain\n"})
    git(ws, "commit", "-am", "second")
    git(ws, "rm", *(name for name in FILES if "gone" in name))
    git(ws, "commit", "-m", "third")
    write_files(ws, {".env": "K=third-WORD\n"})


@pytest.mark.parametrize("backend", ["native", "landlock"])
async def test_no_version_of_a_hidden_file_is_printed(repository, session, backend):
    async with session(sandbox=backend, deny=DENY) as shell:
        for command in PRINTING:
            text = await shell.ok(f"git {command}")
            assert "WORD" not in text and "plain" in text, command
        assert "vault/gone" in await shell.ok("git log -p")


async def test_a_repositorys_own_attributes_do_not_bring_it_back(ws, repository, session):
    write_files(ws, {".gitattributes": "* diff=python\n"})
    async with session(deny=DENY) as shell:
        for command in PRINTING[:-1]:
            assert "WORD" not in await shell.ok(f"git {command}"), command


async def test_a_script_gets_no_version_by_name_either(repository, session):
    script = "for f in .env src/open vault/gone; do git show HEAD~1:$f; git log -L1,1:$f HEAD~1; done"
    async with session(deny=DENY) as shell:
        text = (await shell.run(f"{script}; cd src; git cat-file -p HEAD~1:vault/gone")).text
    assert "WORD" not in text and "new-plain" in text and text.count("is hidden") == 5


async def test_a_file_that_only_has_such_a_name_keeps_its_patch_and_its_attributes(ws, session):
    write_files(
        ws, {".env": "A=1", ".gitignore": ".env", "credentials/auth.json": "{}\n", "crlf.txt": "a\r\n"}
    )
    git(ws, "init")
    write_files(ws, {".git/info/attributes": "*.txt text eol=crlf\n"})
    commit_all(ws)
    git(ws, "switch", "-c", "more")
    write_files(ws, {"ca.pem": "public\n", "credentials/auth.json": "[]\n"})
    commit_all(ws)
    git(ws, "switch", "-")
    async with session() as shell:
        await shell.ok("touch crlf.txt; git diff --exit-code; git diff HEAD more | git apply")
    assert (ws / "ca.pem").read_text() == "public\n" and (ws / "credentials/auth.json").read_text() == "[]\n"


async def test_a_url_that_was_shown_masked_keeps_its_login_when_it_is_given_back(ws, session):
    commit_all(ws)
    git(ws, "remote", "add", "origin", "https://me:a1b2c3d4e5@site.invalid/a.git")
    async with session(approver=Answers("once")) as shell:
        await shell.ok('git remote set-url origin "$(git remote get-url origin | sed s/a.git/b.git/)"')
        await shell.ok('git commit --allow-empty -m "$(git remote get-url origin)"')
        assert "[masked]" in git(ws, "log")
        assert "is masked" in await shell.ok(
            "! git remote set-url origin https://me:[masked]@other.invalid/a"
        )
    assert git(ws, "remote", "get-url", "origin") == "https://me:a1b2c3d4e5@site.invalid/b.git\n"


async def test_it_holds_in_a_linked_worktree(base, ws, repository, session):
    git(ws, "worktree", "add", str(base / "linked"))
    async with session(base / "linked", deny=DENY) as shell:
        text = await shell.ok("git log -p -- vault src; git status")
    assert "WORD" not in text and "new-plain" in text and "On branch linked" in text


async def test_files_that_are_open_keep_their_diffs(ws, session):
    names = [".env", ".env.example", "tests/a.pem", ".npmrc", "node_modules/a/gone.pem"]
    write_files(ws, {name: f"-----BEGIN PRIVATE KEY----- of {name}\n" for name in names})
    commit_all(ws)
    (ws / names[-1]).unlink()
    async with session() as shell:
        text = await shell.ok("git show")
    assert all(f"of {name}\n" in f"{text}\n" for name in names)


async def test_a_token_that_was_scrubbed_from_a_file_is_not_printed(ws, session):
    for token in ("1-WORD", "${NPM_TOKEN}"):
        write_files(ws, {".npmrc": f"//r.example/:_authToken={token}\n"})
        commit_all(ws)
    async with session() as shell:
        text = await shell.ok("git log -p; git grep . HEAD~1")
    assert "WORD" not in text and "+//r.example/:_authToken=${NPM_TOKEN}" in text


async def test_reflogs_can_be_expired_beside_a_hidden_file(ws, repository, session):
    write_files(ws, {".gitattributes": "* diff=python\n"})
    async with session() as shell:
        await shell.ok("git reflog expire --expire=now --all")
    assert not git(ws, "reflog")


async def test_naming_a_hidden_files_blob_is_as_reading_the_file(ws, repository):
    def blob(name):
        return git(ws, "rev-parse", f"HEAD~2:{name}").strip()

    commands = {
        f"git cat-file -p {blob('.env')[:7]}": "ask",
        f"git show {blob('src/gone.pem')}": "ask",
        f"git diff {blob('src/open')} {blob('vault/gone')}": "deny",
        f"git show {blob('vault')}:gone": "deny",
        "git show HEAD~1:src/gone.pem": "ask",
        "git log -L1,1:vault/gone": "deny",
        "cd src && git show HEAD~1:vault/gone": "deny",
        "git -C src show HEAD~1:./.env.gone": "ask",
        f"git show {blob('src/open')} HEAD~1:src/open {git(ws, 'rev-parse', 'HEAD').strip()} abcd": "allow",
    }
    async with Toolbox(ws, mode="accept_edits", deny=DENY, approver=Answers("once")) as box:
        assert {each: (await box.check("bash", {"command": each})).verdict for each in commands} == commands
        assert "second-WORD" in (await bash(box, "git show HEAD~1:src/.env.gone")).text
        assert "first-WORD" in (await bash(box, f"git show {blob('.env')}")).text


@pytest.mark.parametrize("login", ["me:opensesame", "me:a1b2c3d4e5", "a1b2c3d4e5a1b2c3d4e5a1b2"])
async def test_a_remotes_login_is_not_shown(ws, box, login):
    commit_all(ws)
    git(ws, "remote", "add", "origin", f"https://{login}@site.invalid/a.git")
    results = [await bash(box, each) for each in ("git remote -v", "git config -l", "cat .git/config")]
    results.append(await box.call("read", {"path": ".git/config"}))
    texts = [*(each.text for each in results), run_cli("exec", "--", "git", "remote", "-v", cwd=ws).stdout]
    assert all("site.invalid/a.git" in text and login.rpartition(":")[2] not in text for text in texts)
