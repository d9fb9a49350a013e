import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from handrail.core.decision import Verdict
from handrail.core.effects import Connect
from handrail.core.errors import ConfigError
from handrail.policy.patterns.commands import CommandIndex, exact_command_pattern
from handrail.policy.patterns.paths import exact_path_pattern
from handrail.policy.rules import parse_rule
from support import git, write_files


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("Bash( ls * )", "bash(ls *)"),
        ("  READ (secrets/**) ", "read(secrets/**)"),
        ("write(a (copy).txt)", "write(a (copy).txt)"),
        ("read(name\\  )", "read(name\\ )"),
    ],
)
def test_case_and_outer_spaces_do_not_matter(text, written):
    assert str(parse_rule(Verdict.DENY, text)) == written


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("git push", "pattern in brackets"),
        ("bash(ls", "pattern in brackets"),
        ("bsh(ls)", "Did you mean `bash`"),
        ("read()", "needs a pattern"),
        ("read(!keep)", "order never matters"),
        ("read(a[b)", "not finished"),
        ("read([z-a])", "backwards"),
        ("read($HOME/x)", "~/"),
        ("bash(curl * | sh)", "one command"),
        ("bash(echo 'a)", "not closed"),
        ("net(https://example.com/a)", "not a URL"),
        ("net(example.com:99999)", "not a port"),
        ("net(exa mple.com)", "not a host"),
        ("net(a.*.com)", "not a host"),
        ("net(unix:app.sock)", "whole path"),
        ("mcp(:tool)", "SERVER:TOOL"),
        ("tool(a b)", "ARGUMENT=GLOB"),
    ],
)
def test_a_rule_that_could_never_match_is_an_error(text, said):
    with pytest.raises(ConfigError) as raised:
        parse_rule(Verdict.DENY, text, "my.toml")
    assert all(part in str(raised.value) for part in (text, said, "my.toml"))


@settings(max_examples=300)
@given(
    st.sampled_from(["read", "write", "bash", "net", "mcp", "tool"]),
    st.text("ab.*?[]!^-:\\/'\" ~=1é\n", max_size=12) | st.text(max_size=8),
)
def test_any_text_is_a_working_rule_or_a_config_error(bench, kind, pattern):
    try:
        judge = bench(deny=[f"{kind}({pattern})"])
    except ConfigError:
        return
    decision = judge.run("cat a/b", Connect("example.com", 80))
    assert "could not be judged" not in " ".join(decision.reasons)


FILES = [
    "a", "ab", "b.txt", "d/a", "d/b.txt", "d/e/a", "d/e/c.md", "e/d/x", "e/a/y", "x y/z",
    "d.txt/q", "[a]", "A1",
]  # fmt: skip
NAMES = [
    "a",
    "d",
    "e",
    "*",
    "**",
    "?",
    "a*",
    "*.txt",
    "*a*",
    "[a-d]",
    "[!a]*",
    "x y",
    "\\[a]",
    "[[:upper:]]?",
]


@given(st.lists(st.sampled_from(NAMES), min_size=1, max_size=4), st.booleans())
@example(["**", "d", "**", "a"], False)
@example(["**", "?", "**", "e", "**", "*.md"], False)
@settings(max_examples=150)
def test_path_patterns_agree_with_git(bench, ws, names, folders_only):
    if not (ws / ".git").exists():
        write_files(ws, dict.fromkeys(FILES, ""))
        git(ws, "init", "--quiet")
    pattern = "/".join(names) + "/" * folders_only
    listing = ["git", "ls-files", "-z", "--others", "--ignored", f"--exclude={pattern}"]
    ignored = subprocess.check_output(listing, cwd=ws, text=True).split("\0")[:-1]
    judge = bench(deny=[f"read({pattern})"])
    assert {name for name in FILES if judge.read(name).verdict == "deny"} == set(ignored)


def test_all_that_is_in_a_folder_stands_for_the_folder_but_not_for_a_file(bench, ws):
    write_files(ws, {"keys/a": "", "notes": ""})
    judge = bench(deny=["read(keys/**)", "read(notes/**)"])
    assert (judge.read("keys").verdict, judge.read("notes").verdict) == ("deny", "allow")


def test_where_a_path_pattern_starts(bench, base, outside):
    judge = bench(deny=["read(./top)", "read(~/notes/*.md)", "read(../outside/a)", f"read({outside}/b)"])
    denied = ["top", base / "home/notes/x.md", outside / "a", outside / "b/c"]
    assert [judge.read(path).verdict for path in denied] == ["deny"] * 4
    assert (judge.read("sub/top").verdict, judge.read(outside / "bb").verdict) == ("allow", "ask")


@given(st.text("ab *?[]\\!#()~'\n\té\udcff", min_size=1, max_size=8))
def test_the_exact_pattern_of_an_odd_name_matches_only_that_name(bench, name):
    judge = bench(deny=[f"read({exact_path_pattern('./' + name)})"])
    assert judge.read(f"./{name}").verdict == "deny"
    assert judge.read(f"./{name}x").verdict == judge.read("./other").verdict == "allow"


def test_many_stars_do_not_blow_up(bench):
    judge = bench(deny=["read(" + "*a" * 40 + "b)", "bash(echo " + "*a" * 40 + "b)"])
    assert bench(deny=["read(" + "**/a/" * 20 + "?b)"]).read("a/" * 60 + "c").verdict == "allow"
    assert judge.read("a" * 200).verdict == judge.run("echo " + "a" * 5000).verdict == "allow"


@pytest.mark.parametrize(
    ("pattern", "matching", "others"),
    [
        ("ls *", [["ls"], ["ls", "-l", "a"]], [["lsof"], ["ls -l"]]),
        ("ls*", [["ls"], ["lsof", "-i"]], [["als"]]),
        ("npm  test", [["npm", "test"]], [["npm", "test", "x"], ["npm"]]),
        ("git * main", [["git", "push", "origin", "main"]], [["git", "main"], ["git", "push", "mainly"]]),
        ("* --force *", [["git", "push", "--force"], ["x", "--force", "y"]], [["x", "--forced"]]),
        ("pytest tests/*", [["pytest", "tests/a", "-q"]], [["pytest", "src"]]),
        ("rm '*.pyc' \"a b\" c\\ d", [["rm", "*.pyc", "a b", "c d"]], [["rm", "x.pyc", "a b", "c d"]]),
    ],
)
def test_command_patterns(pattern, matching, others):
    index = CommandIndex([(pattern, "hit")])
    assert [words for words in matching + others if index.find(words)] == matching


@given(st.lists(st.text("a *'\"\\|()\n$", max_size=5), min_size=1, max_size=4))
def test_the_exact_pattern_of_a_command_matches_only_that_command(words):
    rule = parse_rule(Verdict.ALLOW, f"bash({exact_command_pattern(words)})")
    index = CommandIndex([(rule.pattern, "hit")])
    assert (
        index.find(words) and not index.find([*words, "x"]) and not index.find([*words[:-1], words[-1] + "x"])
    )


@pytest.mark.parametrize(
    ("pattern", "host", "port", "matches"),
    [
        ("Example.COM.", "example.com", 443, True),
        ("example.com", "EXAMPLE.com.", 1, True),
        ("example.com", "www.example.com", 443, False),
        ("example.com:443", "example.com", 80, False),
        ("example.com : *", "example.com", 80, True),
        ("*.example.com", "a.b.example.com", 443, True),
        ("*.example.com", "example.com", 443, False),
        ("*.example.com", "badexample.com", 443, False),
        ("*:22", "example.com", 22, True),
        ("BÜCHER.example", "xn--bcher-kva.example", 443, True),
        ("faß.example", "xn--fa-hia.example", 443, True),
        ("[2001:DB8:0::1]:80", "2001:db8::1", 80, True),
        ("2001:db8::1", "2001:db8::1", 80, True),
        ("192.0.2.1", "::ffff:192.0.2.1", 80, True),
        ("0xc0.0.2.1", "192.0.2.1", 80, True),
        ("localhost:5432", "127.0.0.1", 5432, True),
        ("unix:/run/a.sock", "example.com", 80, False),
    ],
)
def test_host_patterns(bench, pattern, host, port, matches):
    assert (bench(deny=[f"net({pattern})"]).decide(Connect(host, port)).verdict == "deny") == matches


@pytest.mark.parametrize(
    ("pattern", "arguments", "matches"),
    [
        ("deploy", {}, True),
        ("de*", {}, True),
        ("other", {}, False),
        ("deploy env=prod*", {"env": "production"}, True),
        ("deploy env=prod*", {"env": "test"}, False),
        ("deploy env=*", {}, False),
        ("deploy force = true  note='a b*'", {"force": True, "note": "a b c"}, True),
        ("deploy force=true count=2", {"force": True, "count": 3}, False),
    ],
)
def test_tool_patterns(bench, pattern, arguments, matches):
    decision = bench(deny=[f"tool({pattern})"]).decide(tool="deploy", arguments=arguments)
    assert decision.verdict == ("deny" if matches else "allow")


@pytest.mark.parametrize(("text", "meant"), [("Edit(a)", "write"), ("WebFetch(domain:a.test)", "net")])
def test_a_kind_of_another_product_points_to_ours(text, meant):
    with pytest.raises(ConfigError, match=f"Did you mean `{meant}`"):
        parse_rule("deny", text)
