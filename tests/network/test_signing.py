"""Commits and tags are signed outside the sandbox, after a yes."""

import subprocess

import pytest

from handrail import Toolbox
from handrail.commands.keys.objects import MOST_BYTES, kind_of
from support import Answers, bash, commit_all, git, need, need_backend, run_cli, write_files

COMMIT = "git commit -q --allow-empty -m"
SIGNER = '"$(git config gpg.ssh.program)" -Y sign -n git -f'


@pytest.fixture(autouse=True)
def repository(ws, home, key):
    need_backend()
    commit_all(ws)
    write_files(home, {"signers": f"* {key.with_suffix('.pub').read_text()}"})
    git(ws, "config", "--global", "gpg.ssh.allowedSignersFile", "~/signers")


def signs(ws, key, *where):
    for name, value in {"commit.gpgSign": "true", "gpg.format": "ssh", "user.signingKey": key}.items():
        if value:
            git(ws, "config", *(where or ["--global"]), name, str(value))


def subjects(ws):
    """With G for a good signature, and N for none."""
    return git(ws, "log", "--format=%G? %s").splitlines()


@pytest.mark.parametrize("backend", ["landlock", "bubblewrap"])
async def test_one_yes_signs_all_of_one_commands_commits_and_tags(ws, key, backend):
    need_backend(backend)
    signs(ws, "~/key")
    person = Answers("once", "deny")
    async with Toolbox(ws, mode="accept_edits", sandbox=backend, approver=person) as box:
        made = await bash(box, f"{COMMIT} one && {COMMIT} two && git rebase -qf HEAD~2 && git tag -sm Tag v1")
        assert made.data["exit_code"] == 0, made.text
        (asked,) = person.requests
        assert "commit `one`" in asked.title and "committer Test <" in asked.diff
        assert asked.grants == ("sign(~/key)",)
        assert "The user said no" in (await bash(box, f"{COMMIT} three")).text
        assert 'Good "git" signature' in (await bash(box, "git log -1 --show-signature")).text
        write_files(ws, {"job.sh": f"cat {key}"})
        assert "PRIVATE KEY" not in (await bash(box, "bash job.sh")).text
    assert subjects(ws) == ["G two", "G one", "N Start"]
    assert "Good" in git(ws, "verify-tag", "v1")


@pytest.mark.parametrize("options", [{"mode": "bypass"}, {"mode": "accept_edits", "allow": ["tool(*)"]}])
async def test_without_a_yes_there_is_no_commit_and_the_result_names_the_rule(ws, key, options):
    signs(ws, key)
    async with Toolbox(ws, **options) as box:
        result = await bash(box, f"{COMMIT} one 2> /dev/null")
    assert f"sign({key})" in result.text and subjects(ws) == ["N Start"]


@pytest.mark.parametrize(
    ("backend", "options", "reason"),
    [("native", "", "allow rule sign("), ("landlock", "-c user.signingKey=/missing", "the user's own key")],
)
async def test_a_tag_that_is_not_signed_is_not_made(ws, key, backend, options, reason):
    need_backend(backend)
    signs(ws, key)
    git(ws, "config", "--global", "tag.gpgSign", "true")
    write_files(ws, {"job.sh": f"git {options} tag -m Tag v1"})
    async with Toolbox(ws, mode="accept_edits", sandbox=backend) as box:
        result = await bash(box, "bash job.sh")
    assert git(ws, "tag") == "" and result.data["exit_code"] and reason in result.text


async def test_a_file_that_the_repository_includes_from_outside_counts(ws, home, key):
    signs(ws, key, "--file", str(home / "work"))
    git(ws, "config", "include.path", "~/work")
    async with Toolbox(ws, mode="accept_edits", allow=["sign(*)"]) as box:
        result = await bash(box, f"{COMMIT} one")
    assert subjects(ws)[0] == "G one", result.text


async def test_a_yes_can_be_remembered_and_a_deny_rule_outranks_it(ws, key):
    signs(ws, key)
    for name, options in {"a": {"approver": Answers("always")}, "b": {}, "c": {"deny": ["sign(*)"]}}.items():
        async with Toolbox(ws, mode="accept_edits", **options) as box:
            await bash(box, f"{COMMIT} {name}")
    assert subjects(ws) == ["G b", "G a", "N Start"]


@pytest.mark.parametrize("form", ["file", "literal", "bare literal", "command"])
async def test_a_key_in_the_agent_signs(ws, key, agent, form):
    public = key.with_suffix(".pub")
    text = public.read_text().strip()
    signs(ws, {"file": public, "literal": f"key::{text}", "bare literal": text, "command": None}[form])
    git(ws, "config", "--global", "gpg.ssh.defaultKeyCommand", "ssh-add -L")
    fingerprint = subprocess.check_output(["ssh-keygen", "-lf", public], text=True).split()[1]
    rule = f"sign({public if form == 'file' else fingerprint})"
    async with Toolbox(ws, mode="accept_edits", allow=[rule]) as box:
        result = await bash(box, f"{COMMIT} one")
    assert subjects(ws)[0] == "G one", result.text


@pytest.mark.parametrize("place", ["included", "repository"])
async def test_the_users_own_program_signs_wherever_their_config_names_it(ws, home, key, place):
    where = ["--file", str(home / "work" if place == "included" else ws / ".git/config")]
    git(ws, "config", "--global", f"includeIf.gitdir:{ws}/.path", "work")
    write_files(home, {"signer": '#!/bin/sh\ntouch ~/used; exec ssh-keygen "$@"\n'})
    (home / "signer").chmod(0o700)
    signs(ws, key, *where)
    git(ws, "config", *where, "gpg.ssh.program", str(home / "signer"))
    async with Toolbox(ws, mode="accept_edits", allow=["sign(*)"]) as box:
        result = await bash(box, f"{COMMIT} one")
    assert (home / "used").exists() and subjects(ws)[0] == "G one", result.text


async def test_a_program_that_commands_can_change_is_not_run_outside(ws, home, key):
    signs(ws, key)
    write_files(ws, {"signer": "#!/bin/sh\ntouch ~/used\n"})
    (ws / "signer").chmod(0o700)
    git(ws, "config", "--global", "gpg.ssh.program", str(ws / "signer"))
    async with Toolbox(ws, mode="accept_edits", allow=["sign(*)"]) as box:
        assert "commands can change it" in (await bash(box, f"{COMMIT} one")).text
    assert not (home / "used").exists()


async def test_a_key_that_a_command_names_is_used_only_inside(ws, home, key):
    signs(ws, key)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", home / "other"], check=True)
    # Not in the config, from which a sweep may take the key at any moment.
    script = f"""git init -q inner && cd inner && git config user.name A && git config user.email a@b.test
git -c user.signingKey={home}/other commit --allow-empty -qm theirs || echo REFUSED
ssh-keygen -qt ed25519 -N '' -f $TMPDIR/own && git -c user.signingKey=$TMPDIR/own commit --allow-empty -qm own
"""
    write_files(ws, {"job.sh": script})
    person = Answers("deny")
    async with Toolbox(ws, mode="accept_edits", allow=["sign(*)"], approver=person) as box:
        text = (await bash(box, "bash job.sh")).text
    assert "REFUSED" in text and "Only the user's own key" in text
    assert subjects(ws / "inner") == ["U own"]


async def test_what_is_no_commit_or_tag_is_not_signed(ws, key):
    signs(ws, key)
    write_files(ws, {"letter": "I owe you.\n", "job.sh": f"{SIGNER} {key} letter"})
    async with Toolbox(ws, mode="accept_edits", allow=["sign(*)"]) as box:
        assert "only commits and tags" in (await bash(box, "bash job.sh")).text
    assert not (ws / "letter.sig").exists()


async def test_a_locked_key_fails_with_the_next_step(ws, key):
    subprocess.run(["ssh-keygen", "-qp", "-a", "1", "-N", "a phrase", "-f", key], check=True)
    signs(ws, key)
    async with Toolbox(ws, mode="accept_edits", allow=["sign(*)"]) as box:
        assert "unlock the key" in (await bash(box, f"{COMMIT} one")).text
    assert subjects(ws) == ["N Start"]


async def test_gpg_signs_with_the_key_of_the_users_name(ws):
    need("gpg")
    make = ["gpg", "--batch", "--passphrase=", "--quick-gen-key", "Test <test@example.invalid>", "ed25519"]
    try:
        subprocess.run(make, check=True, capture_output=True)
        async with Toolbox(ws, mode="accept_edits", approver=Answers("once", "deny")) as box:
            await bash(box, f"{COMMIT} one -S")
            assert "The user said no" in (await bash(box, f"{COMMIT} two -S")).text
            shown = await bash(box, "git log --show-signature")
            assert shown.data["exit_code"] == 0 and "Start" in shown.text
        assert subjects(ws) == ["G one", "N Start"]
    finally:
        subprocess.run(["gpgconf", "--kill", "gpg-agent"], check=True)


def test_exec_follows_a_change_of_the_repositorys_key(ws, key):
    for name in ("one", "two"):
        signs(ws, key := key.rename(key.with_name(name)), "--local")
        done = run_cli("exec", "--allow", "sign(*)", "-c", f"{COMMIT} {name}", cwd=ws)
        assert subjects(ws)[0] == f"G {name}", done.stderr


TREE, WHO = b"tree " + b"a" * 40 + b"\n", b" A <a@b.test> 1 +0000\n"
HEAD = TREE + b"author" + WHO + b"committer" + WHO


def test_only_well_formed_objects_are_recognised():
    merge = HEAD + b"encoding latin1\nmergetag object 1\n type commit\n \n text\n\nMerge\n"
    tag = b"object " + b"b" * 64 + b"\ntype commit\ntag v1\ntagger" + WHO + b"\n"
    assert list(map(kind_of, (HEAD + b"\n", merge, tag))) == ["commit", "commit", "tag"]
    broken = [
        b"",
        HEAD,
        b"x" + HEAD + b"\n",
        HEAD + b"\n\0",
        HEAD + b"author" + WHO + b"\n",
        TREE + b"\ntext",
    ]
    broken += [HEAD + b"\n" * MOST_BYTES, b"certificate version 0.1\npusher" + WHO + b"\n"]
    assert not any(map(kind_of, broken))
