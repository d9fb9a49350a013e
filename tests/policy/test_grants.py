import pytest

from handrail.core.effects import Connect, Escalate, External, Undeclared
from handrail.policy.decide import Query
from handrail.policy.grants import grants_for, refusals_for


def offered(judge, *effects, rules_for=grants_for, tool="some_tool"):
    return judge.remembered(rules_for, Query(tool, {}, effects))


def texts(rules):
    return [str(rule) for rule in rules]


@pytest.mark.parametrize(
    ("command", "granted", "still_asks"),
    [
        ("touch a", ["bash(touch a)"], "touch a b"),
        ("ls && timeout 5 mkdir 'a b' | tail", ["bash(mkdir 'a b')"], "mkdir a b"),
        ("rm *.o", ["bash(rm '*.o')"], "rm a.o"),
        ("touch a > log", ["bash(touch a)", "write(./log)"], "touch a > sub/log"),
        ("cat .env", ["read(./.env)"], "cat app/.env"),
        ("python3 -c 'print(1)'", ["script(python3 -c 'print(1)')"], "python3 -c 'print(2)'"),
        ("python3 - <<E\nprint(1)\nE", ["script(python3 - <<E\nprint(1)\nE)"], "python3 - <<E\nprint(2)\nE"),
        ("x=$(cat a); rm $x", ["script(x=$(cat a); rm $x)"], "x=$(cat b); rm $x"),
    ],
)
def test_a_grant_is_narrow(bench, command, granted, still_asks):
    judge = bench()
    rules = offered(judge, judge.executing(command))
    judge.add_rules(rules)
    assert texts(rules) == granted
    assert (judge.run(command).verdict, judge.run(still_asks).verdict) == ("allow", "ask")


def test_grants_for_other_effects(bench, outside):
    judge = bench()
    effects = {
        "write(./a\\[1].txt)": judge.writing("a[1].txt"),
        f"read({outside}/private.txt)": judge.reading(outside / "private.txt"),
        "net(example.com:443)": Connect("example.com", 443),
        "net([::1]:80)": Connect("::1", 80),
        "mcp(notes:add)": External("notes", "add"),
        "tool(some_tool)": Undeclared("some_tool"),
    }
    assert texts(offered(judge, *effects.values())) == list(effects)


def test_a_folder_gets_one_grant_and_many_files_get_none(bench):
    judge = bench()
    files = [judge.writing(f"out/{number}", "create") for number in range(100)]
    assert texts(offered(judge, judge.writing("out", "create"), *files)) == ["write(./out)"]
    assert offered(judge, *files) == ()


def test_nothing_is_offered_that_would_not_work_or_would_be_sweeping(bench, base):
    judge = bench(ask=["bash(make *)"])
    calls = [
        [judge.executing("make")],
        [judge.executing("$x")],
        [judge.executing("ls ..")],
        [judge.reading(base / "home")],
        [judge.reading("/")],
        [judge.writing("/tmp/a")],
        [judge.executing("touch a"), Escalate(unsandboxed=True)],
        [judge.executing("touch a"), Escalate(write_all=True)],
        [judge.executing("touch a"), Escalate(all_hosts=True)],
    ]
    assert [offered(judge, *effects) for effects in calls] == [()] * len(calls)


@pytest.mark.parametrize(
    ("command", "refused"),
    [
        ("ls; touch a", "bash(touch a)"),
        ("make all", "make all"),
        ("$x", "script($x)"),
        ("cat .env", "read(./.env)"),
    ],
)
def test_never_denies_what_was_asked_about(bench, command, refused):
    judge = bench(ask=["bash(make *)"])
    (rule,) = offered(judge, judge.executing(command), rules_for=refusals_for)
    judge.add_rules([rule])
    decision = judge.run(command)
    assert refused in str(rule) and decision.verdict == "deny" and "handrail grants" in decision.remedies[0]
    assert judge.run("ls").verdict == "allow"
