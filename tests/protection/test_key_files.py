"""Files with keys and logins are hidden by their content, unless they are no secret from the agent."""

import pytest

from handrail import Toolbox
from support import Answers, bash, commit_all, git, run_cli, until, write_files

pytestmark = pytest.mark.usefixtures("home")

REAL = "made-up-7f3a9c1e5b2d"
KEY = f"-----BEGIN PRIVATE KEY-----\n{REAL}\n"
SECRET = {
    "deploy/id_ed25519": KEY,
    "certs/Server.PEM": KEY,
    "tests/new.key": KEY,
    "store.p12": REAL,
    "infra/terraform.tfstate": REAL,
    ".npmrc": f"//r.example/:_authToken={REAL}",
    ".envrc": f"export TOKEN={REAL}",
    "prod.env": f"API_KEY={REAL}",
    ".netrc": f"machine a login b password {REAL}",
    ".aws/credentials": f"aws_secret_access_key = {REAL}",
    ".docker/config.json": f'{{"auth": "{REAL}"}}',
    "serviceAccountKey.json": f'{{"private_key": "{REAL}"}}',
    "wide.tfvars": f'db_password = "{REAL}"'.encode("utf-16"),
}
OPEN = {
    "certs/ca.pem": "-----BEGIN CERTIFICATE-----",
    "deploy/id_ed25519.pub": "ssh-ed25519 AAAA me",
    "app/.npmrc": "//r.example/:_authToken=${NPM_TOKEN}",
    "app/.envrc": "use flake",
    "locales/credentials.json": '{"password": "Password"}',
    "android/debug.keystore": "x",
    "kubeconfig.py": "token = c.oauth2_token",
    "config.json": '{"auth": "a1b2c3d4"}',
    "node_modules/dep/test.pem": "-----BEGIN PRIVATE KEY-----",
    ".venv/lib/site-packages/dep/a.p12": "x",
}


@pytest.mark.parametrize("backend", ["native", "bubblewrap", "landlock"])
async def test_commands_and_tools_agree_on_what_is_hidden(ws, session, backend):
    commit_all(ws)
    write_files(ws, SECRET | OPEN)
    async with session(mode="accept_edits", sandbox=backend) as shell:
        text = (await shell.run(f"cat {' '.join(SECRET | OPEN)} | tr -d '\\0' | rev")).text
        read = {name for name in SECRET | OPEN if (await shell.box.call("read", {"path": name})).ok}
        found = await shell.box.call("grep", {"pattern": "7f3a", "include_ignored": True})
    assert REAL[::-1] not in text and all(content[::-1] in text for content in OPEN.values())
    assert read == set(OPEN) and found.data["matches"] == 0


async def test_a_file_is_judged_again_when_the_user_saves_it(ws, session):
    write_files(ws, {"a.pem": "public"})
    async with session() as shell:
        await shell.ok("cat a.pem")
        write_files(ws, {"a.pem": KEY})
        assert "add the rule read(a.pem)" in await shell.ok("! cat a.pem")
        write_files(ws, {"a.pem": "public"})
        await shell.ok("cat a.pem")


async def test_committed_keys_stay_open_until_they_change(ws, session):
    write_files(ws, {f"tests/{number}.pem": f"{KEY}{number}" for number in range(50)})
    commit_all(ws)
    async with session() as shell:
        await shell.ok("cat tests/*; touch a; git add a; git commit -m a")
        write_files(ws, {"tests/7.pem": f"{KEY}changed"})
        await shell.ok("cat tests/8.pem; ! cat tests/7.pem")
        git(ws, "checkout", ".")
        await shell.ok("cat tests/*")


async def test_the_test_keys_of_a_package_with_no_repository_stay_open_but_none_can_join_them(ws, session):
    write_files(ws, {"tests/certs/a.pem": KEY, "deploy/a.pem": KEY})
    async with session() as shell:
        await shell.ok("cat tests/certs/a.pem; mv deploy tests")
    async with session() as shell:
        await shell.ok("cat tests/certs/a.pem; ! cat tests/deploy/a.pem")


@pytest.mark.parametrize("backend", ["native", "bubblewrap", "landlock"])
async def test_what_the_agent_made_stays_open_but_not_what_the_user_saves_meanwhile(ws, session, backend):
    making = "echo '-----BEGIN PRIVATE KEY-----' >"
    async with session(mode="accept_edits", sandbox=backend) as shell:
        await shell.ok(f"{making} a.pem; sleep 0.2; cat a.pem; {making} new; mv new b.pem")
        await shell.box.call("write", {"path": "c.pem", "content": KEY})
        await shell.run(f"{making} d.pem; sleep 0.2; touch made; sleep 100", background=True)
        await until((ws / "made").exists)
        write_files(ws, {"d.pem": KEY, "e.pem": KEY})
        await shell.ok("cat a.pem b.pem c.pem; ! cat d.pem && ! cat e.pem && ! echo >> e.pem")
    async with session(sandbox=backend) as shell:
        await shell.ok("cat a.pem b.pem c.pem; rm a.pem; ! cat d.pem && ! cat e.pem")


@pytest.mark.parametrize("folder", ["a", "z"])
async def test_a_second_name_among_dependencies_does_not_open_what_the_user_saves_later(ws, session, folder):
    write_files(ws, {"m/.netrc": "empty"})
    async with session() as shell:
        await shell.ok(f"mkdir -p {folder}/node_modules; ln m/.netrc {folder}/node_modules")
    write_files(ws, {"m/.netrc": SECRET[".netrc"]})
    for _ in range(2):
        async with session() as shell:
            await shell.ok(f"! cat m/.netrc && ! cat {folder}/node_modules/.netrc")


async def test_the_history_shows_no_key_that_has_gone_and_does_not_wait_for_itself(ws):
    write_files(ws, {"certs/a.pem": KEY, "b.pem": KEY, "certs/ca.pem": "public"})
    async with Toolbox(ws, approver=Answers("once")) as box:
        await box.call("delete", {"path": "certs"})
        await bash(box, "echo more >> b.pem")
        text = (await box.call("history", {"step": 1})).text
    assert REAL not in text and "-public" in text
    assert "Not shown: 1 path" in run_cli("history", "2", cwd=ws).stdout


async def test_an_approved_change_does_not_open_a_key(ws):
    write_files(ws, {"a.pem": KEY, "b.pem": KEY})
    async with Toolbox(ws, mode="accept_edits", approver=Answers("once")) as box:
        await bash(box, "echo more >> a.pem")
        await box.call("read", {"path": "b.pem"})
        assert (
            await box.call("edit", {"path": "b.pem", "old_string": "BEGIN", "new_string": "BEGIN RSA"})
        ).ok
        assert REAL not in (await bash(box, "cat *.pem")).text and "more" in (ws / "a.pem").read_text()


@pytest.mark.parametrize(
    "rule, opens", [("read(c/a.pem)", True), ("read(*.pem)", True), ("read(c/**)", False)]
)
async def test_a_rule_opens_a_key_if_it_names_it(ws, session, rule, opens):
    write_files(ws, {"c/a.pem": KEY})
    async with session(allow=[rule]) as shell:
        assert (REAL in (await shell.run("cat c/a.pem")).text) == opens


async def test_a_folder_outside_that_a_rule_opens_is_open_with_its_keys(outside, session):
    write_files(outside, {".kube/config": KEY})
    async with session(allow=[f"read({outside}/**)"]) as shell:
        assert REAL in await shell.ok(f"cat {outside}/.kube/config")
