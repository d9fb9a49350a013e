import os
from types import MappingProxyType

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail import ProfileSettings
from handrail.config.load import Loaded, load_settings
from handrail.config.mistakes import fields_of
from handrail.config.schema import overlay
from handrail.core.errors import ConfigError
from handrail.core.settings import Settings

EXAMPLE = """version = 1
mode = "accept_edits"
[rules]
deny = ["read(clés/**)"]
[[hooks]]
event = "pre_tool"
command = '''
./check.sh
'''
[mcp.notes]
command = ["notes-server"]
"""


def test_with_no_files_there_are_the_defaults_and_nothing_is_made(load, base):
    assert load() == Loaded(Settings(), (), ())
    assert os.listdir(base) == ["ws"]


def test_later_layers_win_but_rules_and_hooks_add_up(load, base):
    user = EXAMPLE + "[limits]\nread_lines = 10\ntodos = 5\n[sandbox.env]\nA = '1'\n"
    later = """mode = "plan"
        hooks = [{event = "post_tool", command = "fmt"}]
        limits.todos = 6
        sandbox.env.B = "2"
        mcp.notes.url = "https://notes.example"
    """
    loaded = load(user=user, given=later, mode="auto", rules={"deny": ["bash(rm *)"]})
    settings, files = loaded.settings, loaded.files
    assert settings.mode == "auto" and (settings.limits.read_lines, settings.limits.todos) == (10, 6)
    assert [(rule.text, rule.source) for rule in settings.rules] == [
        ("read(clés/**)", files[0]),
        ("bash(rm *)", "the arguments"),
    ]
    assert [hook.event for hook in settings.hooks] == ["pre_tool", "post_tool"]
    assert dict(settings.sandbox.env) == {"A": "1", "B": "2"} and settings.mcp["notes"].command == ()
    assert files == (f"{base}/config/handrail/config.toml", f"{base}/given.toml")


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_however_it_was_saved_it_reads_the_same(load, encoding, ending):
    assert load(given=EXAMPLE.replace("\n", ending).encode(encoding)) == load(given=EXAMPLE)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("[rules]\ndney = []", ["`rules.dney`", "`deny`"]),
        ("[limit]\ntodos = 1", ["`limit`", "`limits`"]),
        ("[limits]\nzzz = 1", ["`limits.zzz`", "read_lines"]),
        ("deny = []", ["`rules.deny`"]),
        ("auto_allow = true", ["`sandbox.auto_allow`"]),
        ("[rules]\nmode = 'plan'", ["above the first [table]"]),
        ("[[hooks]]\nevent = 'pre_tool'\ncomand = 'x'", ["`hooks[1].comand`", "`command`"]),
        ("[[hooks]]\nevent = 'pre_tool'", ["needs `command`"]),
        ("[hooks]\nevent = 'pre_tool'", ["[[hooks]]"]),
        (
            "hooks = [{event = 'pre_tool', command = 'x', dialect = 'claude', match = '('}]",
            ["regular expression"],
        ),
        ("mode = 'acceptEdits'", ["`accept_edits`"]),
        ("restricted = 'false'", ["true or false"]),
        ("limits.todos = true", ["a whole number"]),
        ("limits.todos = 0", ["above 0"]),
        ("limits.search_seconds = nan", ["finite"]),
        ("shell.background_after = -1", ["0 or more"]),
        ("network.publish = [80, 70000]", ["`network.publish[2]`", "65535"]),
        ("web_search.searxng_url = 'localhost:8888'", ["http://"]),
        ("rules.deny = 'bash(rm *)'", ["must be a list"]),
        ("rules.deny = ['rm *']", ["`rm *`", "brackets"]),
        ("rules = ['bash(rm *)']", ["must be a table", "deny"]),
        ("[mcp.notes]\ntimeout = 1", ["`command` or `url`"]),
        ("lsp.a.extensions = ['.a']", ["`lsp.a` needs a `command`"]),
        ("hooks = [{}]", ["`hooks[1]` needs `event` and `command`."]),
        ("mcp.a = {url = 'http://a', env.B = 1}", ["`mcp.a.env.B` must be text in quotes, not 1."]),
        ('shell.test_command = "a\\u0000"', ["NUL"]),
        ("web.timeout = '5'", ["must be a number, not '5'."]),
        ("version = 2", ["upgrade Handrail"]),
        ("mode =\u00a0'plan'", ["line 1", "no-break space"]),
        ("\nmode = “plan”", ["line 2", "quotation mark"]),
        ("[rules\n", ["not valid TOML", "line 1"]),
        ("a = " + "[" * 5000, ["not valid TOML"]),
        ('{"permissions": {}}', ["handrail import"]),
        ("mode = 'plan'\n# clé".encode("latin-1"), ["Line 2", "UTF-8"]),
    ],
    ids=lambda value: str(value)[:40],
)
@pytest.mark.parametrize("layer", ["user", "project"])
def test_a_mistake_names_the_file_the_key_and_the_fix(load, layer, content, said):
    with pytest.raises(ConfigError) as raised:
        load(**{layer: content})
    assert all(part in str(raised.value) for part in ("config.toml", *said)), raised.value


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo, lambda path: os.symlink("gone", path)])
def test_a_file_that_cannot_be_read_is_an_error(ws, make):
    (ws / ".handrail").mkdir()
    make(ws / ".handrail/config.toml")
    with pytest.raises(ConfigError, match=r"config\.toml"):
        load_settings(str(ws))


def test_a_given_file_must_exist_and_end(ws):
    with pytest.raises(ConfigError, match=r"Cannot read .*gone\.toml"):
        load_settings(str(ws), str(ws / "gone.toml"))
    with pytest.raises(ConfigError, match="larger than 8 MiB"):
        load_settings(str(ws), "/dev/zero")


KEYS = st.sampled_from(
    sorted({*fields_of(Settings), "deny", "x"}.union(*map(fields_of, fields_of(Settings).values())))
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=5,
)


@given(st.sampled_from(list(fields_of(Settings))), VALUES)
def test_any_value_gives_settings_or_a_config_error(key, value):
    try:
        assert isinstance(overlay(Settings(), {key: value}, "a.toml"), Settings)
    except ConfigError as error:
        assert "a.toml" in str(error)


def test_arguments_may_hold_any_mapping_a_profile_and_bytes_that_are_not_utf_8(load):
    profile, server = ProfileSettings("Fixes", read_only=False), MappingProxyType({"command": ("caf\udce9",)})
    settings = load(profiles={"fixer": profile}, mcp=MappingProxyType({"a": server})).settings
    assert settings.profiles == {"fixer": profile} and settings.mcp["a"].command == ("caf\udce9",)


def test_two_loads_are_equal_until_a_file_or_a_key_changes(load, ws):
    user = EXAMPLE + "[lsp.a]\ncommand = ['a']\noptions.deep = [{a = 1}]"
    first = load(user=user, project="features.web = false")
    assert first == load() == load_settings(str(ws), variables={"UNRELATED": "1"})
    assert first != load_settings(str(ws), variables={"BRAVE_API_KEY": "key"})
    assert first != load(user=user.replace("a = 1", "a = 2"))


def test_search_keys_come_from_the_given_variables_unless_a_file_has_them(load, ws, monkeypatch):
    monkeypatch.setenv("BRAVE_API_KEY", "of-this-process")
    assert load().settings.web_search.brave_key is None
    variables = {"BRAVE_API_KEY": "key-1", "SRC_ENDPOINT": "https://a.test/", "SRC_ACCESS_TOKEN": "key-2"}
    settings = load_settings(str(ws), variables=variables).settings
    assert (settings.web_search.brave_key, settings.sourcegraph.token) == ("key-1", "key-2")
    assert settings.sourcegraph.url == "https://a.test" and "key-" not in repr(settings)
    load(user="web_search.brave_key = 'mine'\nsourcegraph.url = 'https://b.test'")
    settings = load_settings(str(ws), variables=variables).settings
    assert (settings.web_search.brave_key, settings.sourcegraph.token) == ("mine", None)


def test_restricted_removes_whatever_executes(load):
    servers = "[mcp.far]\nurl = 'https://a.example'\n[lsp.py]\ncommand = ['ty']\nextensions = ['.py']"
    loaded = load(user=EXAMPLE + servers, restricted=True)
    settings, notices = loaded.settings, loaded.notices
    assert (settings.hooks, list(settings.lsp), list(settings.mcp)) == ((), [], ["far"])
    assert not settings.features.shell and not settings.features.code and "1 hook" in notices[0]
