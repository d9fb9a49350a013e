"""Stand-ins for a stored login, and what a refresh does to the person's file."""

import errno
import fcntl
import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import TypeAdapter, ValidationError

from handrail.core.errors import ConfigError, Failed
from handrail.core.logins import LoginSettings
from handrail.core.recipes import ProviderSettings, RecipeSettings
from handrail.secrets.lent import Answer, LentKeys
from handrail.wrapping.logins import lend_login
from handrail.wrapping.providers import Providers
from handrail.wrapping.users_files import UsersFiles
from loopback import wait_until
from token_server import LAYOUT, MARK, Issuer, lend


@pytest.fixture
def issuer():
    return Issuer()


@pytest.fixture
def file(base, issuer):
    (base / "agent").mkdir()
    return issuer.store(base / "agent/auth.json")


class Wrap:
    def __init__(self, file, **changes):
        self.lent = LentKeys()
        self.table = lend(file, self.lent, **changes)
        [self.login] = self.lent.logins

    def refresh(self, post, **asked):
        answer = self.login.refresh(asked, post)
        assert MARK not in json.dumps(answer.fields)
        return answer

    def sends(self):
        self.login.catch_up()
        [value] = [swap.value for swap in self.lent.swaps if swap.hosts]
        return value


@pytest.fixture
def restless(monkeypatch):
    monkeypatch.setattr("handrail.wrapping.logins.REST_SECONDS", 0)


def stored(file):
    return json.loads(file.read_text())


def test_the_agent_gets_stand_ins_that_keep_a_jwts_claims(file, issuer):
    wrap = Wrap(file)
    tokens = wrap.table["tokens"]
    assert MARK not in json.dumps(wrap.table) and tokens.pop("account") == "acme"
    assert set(tokens.values()) <= {swap.stand_in for swap in wrap.lent.swaps}
    assert tokens["access"].split(".")[:2] == issuer.access.split(".")[:2]
    assert wrap.sends() == issuer.access and wrap.lent.hosts == ["model.test", "site.test:443"]


def test_stand_ins_do_not_depend_on_the_secret(file):
    issuer = Issuer(jwts=False)
    first = Wrap(issuer.store(file)).table["tokens"]
    issuer.issue()
    second = Wrap(issuer.store(file)).table["tokens"]
    assert (first["access"], first["refresh"]) == (second["access"], second["refresh"])
    assert first["id"].split(".")[2] == second["id"].split(".")[2]


@pytest.mark.parametrize(
    "table", [{}, {"tokens": None}, {"tokens": {"access": ""}}, {"tokens": {"access": 1}}]
)
def test_a_file_without_a_login_lends_nothing(file, table):
    lent = LentKeys()
    assert not lend_login(LoginSettings(**LAYOUT), str(file), table, ("model.test",), lent)
    assert not (lent.swaps or lent.hosts or lent.logins)


def test_a_refresh_is_saved_with_the_mode_the_link_and_all_other_keys(base, file, issuer):
    file.chmod(0o640)
    (link := base / "auth.json").symlink_to(file)
    wrap, before = Wrap(link), stored(file)

    def post(fields):
        file.write_text(json.dumps(before | {"meanwhile": 1}))
        return issuer.post(fields)

    status, fields = wrap.refresh(post)
    after = stored(file)
    assert after.pop("expires") == pytest.approx(issuer.expiry * 1000, abs=5000)
    assert after.pop("refreshed").startswith(time.strftime("%Y-", time.gmtime()))
    tokens = {"access": issuer.access, "refresh": issuer.refresh, "id": issuer.id, "account": "acme"}
    assert after == {"tokens": tokens, "scopes": ["a", "b"], "theme": "grün", "meanwhile": 1}
    assert link.is_symlink() and file.stat().st_mode & 0o777 == 0o640
    assert os.listdir(file.parent) == ["auth.json"] and not wrap.lent.notices
    assert (status, fields["scope"]) == (200, "a b") and 3590 < fields["expires_in"] <= 3600
    assert fields["access_token"].split(".")[1] == issuer.access.split(".")[1]
    assert wrap.sends() == issuer.access


def test_a_refresh_token_that_does_not_rotate_is_kept(file):
    issuer = Issuer(rotates=False)
    assert Wrap(issuer.store(file)).refresh(issuer.post).fields["refresh_token"]
    assert stored(file)["tokens"]["refresh"] == issuer.refresh and issuer.count == 2


def test_only_the_fields_that_the_recipe_names_come_from_the_agent(file, issuer):
    grant = {"grant_type": "refresh_token", "refresh_token": issuer.refresh}
    wrap = Wrap(file, agent_fields=("client_secret",))
    wrap.refresh(issuer.post, client_secret="s", client_id="other", scope="a", refresh_token="mine")
    assert issuer.asked == [grant | {"client_id": "ours", "client_secret": "s"}]


@pytest.mark.parametrize("fields", [{}, {"access_token": ""}, {"access_token": "a\r\nb: 12345678"}])
def test_a_malformed_answer_leaves_the_file(file, fields):
    before = file.read_bytes()
    with pytest.raises(Failed, match="no access token"):
        Wrap(file).refresh(lambda _: Answer(200, fields | {"refresh_token": "another-one"}))
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    ("answer", "status", "code"),
    [
        (Answer(400, {"error": "invalid_grant", "error_description": MARK}), 400, "invalid_grant"),
        (Answer(401, {"error": {"code": "refresh_token_reused"}}), 401, "refresh_token_reused"),
        (Answer(500, {"error": MARK, "access_token": "not-to-be-saved"}), 500, "server_error"),
        (Answer(307, {"error": []}), 502, "server_error"),
    ],
)
def test_a_refusal_leaves_the_file_and_keeps_only_its_code(file, answer, status, code):
    before = file.read_bytes()
    given = Wrap(file).refresh(lambda _: answer)
    assert (given.status, given.fields["error"], file.read_bytes()) == (status, code, before)


def test_what_the_unwrapped_agent_refreshed_is_used_without_another_refresh(file, issuer, restless):
    wrap, old = Wrap(file), issuer.access
    issuer.issue()
    issuer.store(file)
    assert wrap.sends() == issuer.access and old in [swap.value for swap in wrap.lent.swaps]
    assert wrap.refresh(issuer.post).status == 200 and not issuer.asked
    # Asked again, it has been refused with the newest token.
    assert wrap.refresh(issuer.post).status == 200 and len(issuer.asked) == 1


def test_a_refresh_takes_the_token_that_is_stored_now(file, issuer):
    wrap = Wrap(file)
    issuer.issue(life=10)
    issuer.store(file)
    assert wrap.refresh(issuer.post).status == 200 and issuer.count == 3


def test_losing_to_an_agent_that_takes_no_lock_gives_its_tokens(file, issuer):
    def post(fields):
        issuer.issue()
        issuer.store(file)
        return issuer.post(fields)

    assert Wrap(file).refresh(post).status == 200 and stored(file)["tokens"]["access"] == issuer.access


def test_a_new_login_during_a_refresh_is_not_overwritten(file, issuer):
    def post(fields):
        answer = issuer.post(fields)
        issuer.issue()
        issuer.store(file)
        return answer

    wrap = Wrap(file)
    wrap.refresh(post)
    assert stored(file)["tokens"]["access"] == wrap.sends() == issuer.access


def test_wraps_that_ask_at_once_make_one_refresh(file, issuer):
    def slowly(fields):
        time.sleep(0.05)
        return issuer.post(fields)

    wraps = [Wrap(file), Wrap(file), Wrap(file)] * 2
    with ThreadPoolExecutor(len(wraps)) as pool:
        given = {answer.fields["access_token"] for answer in pool.map(lambda w: w.refresh(slowly), wraps)}
    assert len(given) == len(issuer.asked) == 1


def test_the_agents_lock_folder_is_waited_for_until_it_is_abandoned_and_then_held(file, issuer, monkeypatch):
    def post(fields):
        assert time.time() - folder.stat().st_mtime < 30
        return issuer.post(fields)

    monkeypatch.setattr("handrail.wrapping.login_locks.PATIENCE_SECONDS", 0.05)
    wrap, folder = Wrap(file, lock_folder="busy"), file.parent / "busy"
    folder.mkdir()
    with pytest.raises(Failed, match="Another program"):
        wrap.refresh(issuer.post)
    os.utime(folder, (0, 0))
    assert wrap.refresh(post).status == 200 and not folder.exists()


def test_saving_waits_for_the_agents_lock_file(file, issuer):
    wrap, before = Wrap(file, lock_file="lock"), file.read_bytes()
    with ThreadPoolExecutor(1) as pool, open(file.parent / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        pool.submit(wrap.refresh, issuer.post)
        wait_until(lambda: issuer.asked)
        time.sleep(0.1)
        assert file.read_bytes() == before
    assert stored(file)["tokens"]["refresh"] == issuer.refresh


def test_times_can_be_stored_in_seconds_and_for_the_refresh_token(file, issuer):
    file.write_text(json.dumps(stored(file) | {"expires": 1, "ends": 1}))
    wrap = Wrap(file, expiry_unit="s", refresh_expiry="ends")
    wrap.refresh(lambda fields: Answer(200, issuer.issue() | {"refresh_token_expires_in": 9000}))
    times = [stored(file)[key] - time.time() for key in ("expires", "ends")]
    assert times == pytest.approx([3600, 9000], abs=30)


@pytest.mark.parametrize("content", [None, "", '{"tokens": {"acc', "{}"])
def test_a_login_that_is_gone_is_not_refreshed_or_written_again(file, issuer, content):
    wrap = Wrap(file)
    file.unlink() if content is None else file.write_text(content)
    with pytest.raises(Failed, match="Log in again, without wrap"):
        wrap.refresh(issuer.post)
    assert not issuer.asked and (file.read_text() if file.exists() else None) == content


def fill_disk(monkeypatch, folder):
    replace = os.replace

    def failing(source, target):
        if str(target).startswith(str(folder)):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        replace(source, target)

    monkeypatch.setattr(os, "replace", failing)


def test_tokens_that_cannot_be_saved_are_kept_for_later_runs(base, file, issuer, monkeypatch, restless):
    wrap, before = Wrap(file), file.read_bytes()
    with monkeypatch.context() as patch:
        fill_disk(patch, file.parent)
        assert [wrap.refresh(issuer.post).status for _ in range(2)] == [200, 200]
    [spare], [notice] = (base / "state/handrail/logins").iterdir(), wrap.lent.notices
    assert str(spare) in notice and "No space left" in notice and spare.stat().st_mode & 0o777 == 0o600
    assert stored(spare)["tokens"]["refresh"] == issuer.refresh and stored(spare)["theme"] == "grün"
    assert file.read_bytes() == before and os.listdir(file.parent) == ["auth.json"]
    later = Wrap(file)
    assert later.sends() == issuer.access
    assert [later.refresh(issuer.post).status for _ in range(2)] == [200, 200]
    assert stored(file)["tokens"]["refresh"] == issuer.refresh and not spare.exists()


def test_with_no_room_at_all_the_run_stays_logged_in(base, file, issuer, monkeypatch, restless):
    wrap = Wrap(file)
    fill_disk(monkeypatch, base)
    assert [wrap.refresh(issuer.post).status for _ in range(2)] == [200, 200]
    assert wrap.sends() == issuer.access and "Log in again" in wrap.lent.notices[0]


def test_settling_waits_for_the_refresh_under_way_and_allows_no_other(file, issuer):
    wrap, begun = Wrap(file), threading.Event()

    def slowly(fields):
        begun.set()
        time.sleep(0.1)
        return issuer.post(fields)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(wrap.refresh, slowly)
        assert begun.wait(30)
        wrap.lent.settle()
        assert stored(file)["tokens"]["refresh"] == issuer.refresh and issuer.count == 2
    with pytest.raises(Failed, match="has ended"):
        wrap.refresh(issuer.post)


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"file": "../auth.json"}, "under the home"),
        ({"refresh_url": ""}, "or neither"),
        ({"refresh_url": "http://site.test/token"}, "https://"),
        ({"refresh_url": "https://site.test:port/"}, "https://"),
        ({"lock_folder": "../x"}, "only a name"),
        ({"agent_fields": ["scope"]}, "spoil"),
    ],
)
def test_settings_that_are_not_safe_are_refused(changes, complaint):
    assert TypeAdapter(LoginSettings).validate_python(LAYOUT).refresh_server == ("site.test", 443)
    with pytest.raises(ValidationError, match=complaint):
        TypeAdapter(LoginSettings).validate_python(LAYOUT | changes)


def test_a_recipe_has_to_list_the_file_of_its_login():
    recipe = RecipeSettings(providers=(ProviderSettings(login=LoginSettings(**LAYOUT)),))
    with pytest.raises(ConfigError, match=r'Add \[files."\.agent/auth\.json"\]'):
        Providers(UsersFiles(recipe, {}, "/", "/"), LentKeys(), ()).lend_keys()
