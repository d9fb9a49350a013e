"""Programs find a stand-in where a .env is. Scripts reverse what they print, to get past the masker."""

import json
import os

import pytest

from handrail import ConfigError, Toolbox
from support import PROJECT_ROOT, Answers, bash, commit_all, git, need, run_cli, until, write_files

pytestmark = pytest.mark.usefixtures("home")
on_each_backend = pytest.mark.parametrize("backend", ["native", "bubblewrap", "landlock"])

REAL = "made-up-7f3a9c1e5b2d"
DOTENV = (
    f"# {REAL}\nPORT=8123\nexport API_KEY='{REAL}'\nDB=postgres://app:{REAL}@localhost/app\nNAME=\"it's\"\n"
)
SHOW = "print('=', *map(os.environ.get, ['PORT', 'API_KEY', 'DB', 'NAME']))"
LOG = "console.log('=', ...['PORT', 'API_KEY', 'DB', 'NAME'].map(name => process.env[name]))"


@on_each_backend
async def test_each_loader_gets_the_same_values_and_no_secret(ws, session, backend):
    need("node")
    write_files(ws, {".env": DOTENV})
    dotenv = PROJECT_ROOT / "tests/node/node_modules/dotenv"
    script = f"""
        python -c "import os, dotenv; dotenv.load_dotenv('.env'); {SHOW}"
        node --env-file=.env -e "{LOG}"
        node -e "require('{dotenv}').config(); {LOG}"
        . ./.env; echo = $PORT $API_KEY $DB $NAME; rev .env
    """
    options = {"allow": [f"read({dotenv}/**)"], "settings": {"secrets": {"NAME": {"visible": True}}}}
    async with session(sandbox=backend, **options) as shell:
        text = await shell.ok(f"unset NAME\n{script}")
        quiet = await shell.ok("ls -l .env; echo done")
    lines = [line.split() for line in text.splitlines() if line.startswith("= ")]
    _, port, key, url, name = lines[0]
    assert lines == [lines[0]] * 4 and (port, name) == ("8123", "it's") and f":{key}@localhost" in url
    assert len(key) == len(REAL) and REAL[::-1] not in text and "[masked]" not in text
    assert "In .env, the command got stand-ins for API_KEY and DB." in text and "[secrets.NAME]" in text
    assert "stand-in" not in quiet


@on_each_backend
async def test_a_stand_in_follows_the_file_however_it_is_saved(ws, session, backend):
    write_files(ws, {".env": "PORT=1"})
    async with session(sandbox=backend) as shell:
        await shell.ok("grep -x PORT=1 .env")
        write_files(ws, {".env": f"PORT=2\nKEY={REAL}"})
        await shell.ok(f"grep -x PORT=2 .env; ! grep {REAL} .env")
        write_files(ws, {"saved": f"KEY={REAL}\nPORT=3", "new/.env.local": f"KEY={REAL}\nPORT=4"})
        os.replace(ws / "saved", ws / ".env")
        await shell.ok(f"grep -x PORT=3 .env; grep -x PORT=4 new/.env.local; ! grep -r {REAL} .")
        await shell.run("until grep -x PORT=5 .env; do sleep 0.02; done; touch seen", background=True)
        write_files(ws, {".env": "PORT=5"})
        await until((ws / "seen").exists)


@on_each_backend
async def test_no_command_changes_the_real_file_or_the_stand_in(ws, session, backend):
    write_files(ws, {".env": DOTENV})
    script = """
        cat .env > copy; sed -i s/8123/1/ .env; cat copy > .env; echo A=1 >> .env; mv copy .env; rm .env
        exec 3< .env; echo A=1 >> /proc/self/fd/3; truncate -s 0 /proc/self/fd/3; grep -c . .env
    """
    async with session(sandbox=backend) as shell:
        text = (await shell.run(script)).text
    assert (ws / ".env").read_text() == DOTENV and "\n4\n" in text and "refused a write to .env" in text


async def test_a_copy_of_the_stand_in_does_not_replace_the_file_even_after_a_yes(ws, session):
    write_files(ws, {".env": DOTENV})
    async with session(mode="accept_edits", approver=Answers("once")) as shell:
        await shell.ok("cat .env > copy")
        by_command = await bash(shell.box, "cat copy > .env")
        await shell.box.call("read", {"path": ".env"})
        by_tool = await shell.box.call("write", {"path": ".env", "content": (ws / "copy").read_text()})
        assert (ws / ".env").read_text() == DOTENV
        assert "is put back" in by_command.text and "real values of API_KEY" in by_tool.text
        await bash(shell.box, "sed -i s/8123/1/ .env")
    assert (ws / ".env").read_text() == DOTENV.replace("8123", "1")


async def test_git_does_not_store_a_stand_in(ws, session):
    commit_all(ws)
    write_files(ws, {".env": DOTENV, "a": ""})
    async with session() as shell:
        text = await shell.ok("git add -A; ! git add -f .env")
    assert git(ws, "ls-files") == "a\n" and ".env is a stand-in" in text


async def test_a_program_needs_no_yes_but_looking_at_the_file_does(ws):
    write_files(ws, {".env": DOTENV})
    async with Toolbox(ws, mode="accept_edits") as box:
        for command in ("source .env; echo $PORT", "export $(grep PORT .env | xargs); printenv PORT"):
            assert (await bash(box, command)).text.startswith("8123\n")
        for command in ("cat .env", "cp .env .env.old"):
            assert (await bash(box, command)).status == "denied"
        assert (await box.call("read", {"path": ".env"})).status == "denied"
    async with Toolbox(ws, mode="accept_edits", approver=Answers("once")) as box:
        assert REAL in (await bash(box, "cat .env")).text
        assert REAL in (await box.call("read", {"path": ".env"})).text


@on_each_backend
async def test_a_file_that_a_rule_denies_gives_an_error_also_through_a_link(ws, outside, session, backend):
    write_files(ws, {".env": "PORT=1", "vault": "PORT=1"})
    write_files(outside, {"settings": "PORT=1"})
    async with session(sandbox=backend, deny=["read(./.env)", "read(vault)"]) as shell:
        await shell.ok(f"ln -s vault .env.a; ln -s {outside}/settings .env.b")
        text = (await shell.run("cat .env .env.a .env.b")).text
    assert "PORT" not in text and "Permission denied" in text


async def test_a_value_that_the_committed_example_has_stays(ws, session):
    write_files(ws, {".env.example": "NAME=shop\nBUCKET=demo\nAPP_KEY=example1\n"})
    commit_all(ws)
    write_files(ws, {".env": "NAME=shop\nBUCKET=ours\nAPP_KEY=example1\n"})
    async with session() as shell:
        await shell.ok("echo BUCKET=ours >> .env.example")
        text = await shell.ok("cat .env")
    assert text.startswith("NAME=shop\n") and "stand-ins for BUCKET and APP_KEY" in text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
async def test_a_file_saved_on_windows_gets_its_stand_in(ws, session, encoding):
    write_files(ws, {".env": f"PORT=1\r\n# café\r\nKEY={REAL}\r\n".encode(encoding)})
    async with session() as shell:
        assert (await shell.ok("cat .env")).startswith("PORT=1\nKEY=standin")


@on_each_backend
async def test_a_dependencys_file_is_no_secret_and_the_users_does_not_become_one(ws, session, backend):
    write_files(ws, {"node_modules/dep/.env": "A=shipped", "app/.env": f"A={REAL}"})
    async with session(sandbox=backend) as shell:
        await shell.ok("grep shipped node_modules/dep/.env; mv node_modules old")
        await shell.ok("rm -r old; mkdir -p node_modules/new; echo A=b > node_modules/new/.env")
        await shell.ok("rm -r node_modules/new; mv app node_modules")
    async with session(sandbox=backend) as shell:
        await shell.ok(f"grep A= node_modules/app/.env; ! grep {REAL} node_modules/app/.env")


async def test_a_secret_comes_from_the_environment_first_and_else_from_the_files(ws, session, monkeypatch):
    monkeypatch.setenv("A", "given")
    files = {".env": "A=file\nB=file\nC=one", ".env.local": "B=local", "app/.env": "C=two\nD=deep"}
    write_files(ws, files)
    async with session(settings={"secrets": {name: {"visible": True} for name in "ABCD"}}) as shell:
        text = await shell.ok("echo $A $B ${C-unset} $D; . app/.env; echo $C")
    assert text == "given local unset deep\ntwo\n"


async def test_placeholders_and_copies_in_other_files_are_not_taken_for_the_secret(ws, session):
    write_files(
        ws, {"app/.env": DOTENV, "app/.env.test": "API_KEY=test", "b/c/.env": "API_KEY=x", "test_a": ""}
    )
    async with session(settings={"secrets": {"API_KEY": {"hosts": ["site.test"]}}}) as shell:
        before = await shell.ok("echo $API_KEY test_*")
        await shell.ok("cat app/.env > .env; mkdir dist; cat app/.env > dist/.env")
        assert await shell.ok("echo $API_KEY test_*") == before and before.startswith("standin")
        await shell.ok("rm -r dist .env")
    assert before.split()[1] == "test_a"


async def test_a_secret_that_is_not_set_is_an_error_until_it_is(ws):
    settings = {"secrets": {"API_KEY": {"hosts": ["site.test"]}}}
    with pytest.raises(ConfigError, match=r"API_KEY is not set.*\.env"):
        async with Toolbox(ws, settings=settings):
            pass
    write_files(ws, {".env": DOTENV})
    async with Toolbox(ws, settings=settings) as box:
        write_files(ws, {".env": "API_KEY=\n"})
        assert "API_KEY is not set" in (await bash(box, "echo $API_KEY")).text
        write_files(ws, {".env": DOTENV})
        assert (await bash(box, "echo $API_KEY")).text.startswith("standin")


@pytest.mark.parametrize(
    "secret, complaint",
    [
        ({}, "either `hosts` or `visible"),
        ({"hosts": ["a.test"], "visible": True}, "not both"),
        ({"hosts": ["https://a.test/"]}, "no https://"),
        ({"hosts": ["*"]}, "not a host"),
        ({"hosts": ["localhost"]}, "localhost:8080"),
        ({"hosts": "a.test"}, "must be a list"),
    ],
)
def test_a_mistake_in_the_settings_is_named(ws, secret, complaint):
    with pytest.raises(ConfigError, match=complaint):
        Toolbox(ws, settings={"secrets": {"API_KEY": secret}})


def test_doctor_lists_the_secrets_by_name(base, ws):
    config = '[secrets]\nAPI_KEY.hosts = ["site.test"]\nNAME.visible = true\nNO.visible = true'
    write_files(base, {"config/handrail/config.toml": config})
    write_files(ws, {".env": DOTENV, "a.pem": "-----BEGIN PRIVATE KEY-----"})
    shown, report = run_cli("doctor", cwd=ws).stdout, json.loads(run_cli("doctor", "--json", cwd=ws).stdout)
    assert {each["name"]: each["commands_get"] for each in report["secrets"]} == {
        "API_KEY": "a stand-in, and the proxy sends the real value to site.test",
        "NAME": "the real value",
        "NO": "nothing, and do not run",
        "DB": "a stand-in",
        "a.pem": "an error",
    }
    assert "DB in .env: commands get a stand-in." in shown and "NO is not set" in shown and REAL not in shown
    refused = run_cli("exec", "--", "true", cwd=ws)
    assert refused.returncode == 125 and "NO is not set" in refused.stderr
