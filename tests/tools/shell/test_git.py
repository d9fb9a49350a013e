from subprocess import CalledProcessError

import pytest

from handrail import Toolbox
from support import commit_all, git, need_backend, write_files

ODD_NAME = 'secrets/od"d é\tb/name.txt'


@pytest.fixture
async def ask(ws):
    """Calls the tool on a history in which every commit also touches what is denied."""
    write_files(
        ws, {"a.txt": "one\n", "secrets/key": "HIDDEN 1\n", ODD_NAME: "HIDDEN 2\n", "b.txt": "b\n" * 9}
    )
    commit_all(ws)
    write_files(ws, {"a.txt": "one\ntwo\n", "secrets/key": "HIDDEN 3\n", "b.txt": "b\n" * 9 + "HIDDEN 4\n"})
    git(ws, "mv", "b.txt", "secrets/moved")
    git(ws, "commit", "-qam", "Second\n\ndiff --git a/a.txt b/a.txt")
    write_files(ws, {"a.txt": "one\ntwo\nthree\n", "secrets/key": "HIDDEN 5\n"})
    git(ws, "add", "-A")
    write_files(ws, {"a.txt": "one\ntwo\nthree\nfour\n", "secrets/key": "HIDDEN 6\n", "new file": ""})
    async with Toolbox(ws, deny=["read(secrets/**)"]) as box:
        yield lambda subcommand, **more: box.call("git", {"subcommand": subcommand, **more})


async def test_each_subcommand_answers_without_what_is_denied(ask):
    for subcommand, arguments, expected in [
        ("status", {}, "## main\nMM a.txt\n?? new file\n"),
        ("diff", {}, "\n+four"),
        ("diff", {"staged": True}, "\n+three"),
        ("diff", {"revision": "HEAD", "stat": True}, "a.txt | +2 -0"),
        ("diff", {"revision": "HEAD~1..HEAD"}, "\n+two"),
        ("log", {}, "Test: Start"),
        ("log", {"patch": True}, "\n+one"),
        ("log", {"stat": True, "limit": 1}, "a.txt | +1 -0"),
        ("show", {}, "\n+two"),
        ("show", {"revision": "HEAD~1:a.txt"}, "one\n"),
        ("show", {"revision": "HEAD:"}, "a.txt"),
        ("blame", {"path": "a.txt", "offset": 2, "limit": 1}, "2) two"),
    ]:
        result = await ask(subcommand, **arguments)
        assert result.ok and expected in result.text, result.text
        assert "HIDDEN" not in result.text and "secrets/" not in result.text
    assert "Withheld 3 paths" in (await ask("log", patch=True)).text


async def test_denied_content_cannot_be_named(ask, ws):
    blob, tree = (git(ws, "rev-parse", f"HEAD:{name}").strip() for name in ("secrets/key", "secrets"))
    git(ws, "tag", "tagged", blob)
    for subcommand, arguments in [
        ("show", {"revision": "HEAD:secrets/key"}),
        ("show", {"revision": "HEAD:./x/../secrets//key"}),
        ("show", {"revision": ":secrets/key"}),
        ("show", {"revision": blob}),
        ("show", {"revision": "tagged"}),
        ("show", {"revision": f"{tree}:key"}),
        ("diff", {"revision": "HEAD:secrets..HEAD~1:secrets"}),
        ("log", {"path": "secrets/key", "patch": True}),
        ("blame", {"path": "secrets/key", "revision": "HEAD"}),
    ]:
        result = await ask(subcommand, **arguments)
        assert result.status in ("denied", "failed") and "HIDDEN" not in result.text, arguments


async def test_a_revision_is_never_an_option(ask, ws):
    for revision in ("--output=made", "HEAD..--output=made"):
        assert (await ask("diff", revision=revision)).status == "invalid"
    assert not (ws / "made").exists()


async def test_the_config_starts_no_program_and_bends_no_format(ask, ws):
    need_backend()
    write_files(ws, {".gitattributes": "* diff=loud\n", "loud": "#!/bin/sh\necho RAN; touch /tmp/ran\n"})
    (ws / "loud").chmod(0o755)
    for key in ("diff.external", "diff.loud.textconv", "core.fsmonitor"):
        git(ws, "config", key, str(ws / "loud"))
    for key, value in {"diff.noprefix": "true", "color.diff": "always", "format.pretty": "%B"}.items():
        git(ws, "config", key, value)
    for subcommand in ("diff", "show", "blame"):
        text = (await ask(subcommand, path="a.txt")).text
        assert "two" in text and "RAN" not in text
    assert "HIDDEN" not in (await ask("log", patch=True)).text


async def test_a_workspace_inside_a_repository_sees_only_itself(ws):
    write_files(ws, {"app/a.txt": "mine\n", "other.txt": "HIDDEN\n"})
    commit_all(ws)
    async with Toolbox(ws / "app") as box:
        text = (await box.call("git", {"subcommand": "show"})).text
    assert "+mine" in text and "HIDDEN" not in text


async def test_a_conflict_shows_only_in_files_that_may_be_read(ws):
    def commit(word):
        write_files(ws, {"a b.txt": f"{word}\n", "app/key": f"HIDDEN {word}\n"})
        git(ws, "add", "-A")
        git(ws, "commit", "-qm", word)

    commit_all(ws)
    commit("base")
    commit("ours")
    git(ws, "checkout", "-qb", "side", "HEAD~1")
    commit("theirs")
    with pytest.raises(CalledProcessError):
        git(ws, "merge", "main")
    async with Toolbox(ws, deny=["read(app/key)"]) as box:
        for staged, expected in ((False, "<<<<<<<"), (True, "Unmerged path a b.txt")):
            text = (await box.call("git", {"subcommand": "diff", "staged": staged})).text
            assert expected in text and "HIDDEN" not in text and "app/key" not in text


async def test_a_folder_without_a_repository_says_so(box):
    result = await box.call("git", {"subcommand": "status"})
    assert result.status == "failed" and "not a git repository" in result.text
