"""What holds for any rules, mode and call."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.core.decision import Mode, Verdict
from handrail.core.effects import Connect, Escalate, External, Spawn, Undeclared
from handrail.core.settings import ProfileSettings
from handrail.policy.decide import Query, may_read
from handrail.policy.grants import grants_for, refusals_for
from handrail.policy.rules import parse_rule
from support import write_files

PATHS = [
    "a",
    "src/b.py",
    "src",
    ".env",
    "keys/k.pem",
    ".git/config",
    ".git",
    "../outside/private.txt",
    "new/c",
]
PATTERNS = ["**", "a", "src/**", "*.pem", ".env", "../outside"]
RULES = [
    *(f"{kind}({path})" for kind in ("read", "write") for path in PATTERNS),
    *(f"bash({words})" for words in ("*", "cat *", "rm *", "touch a", "git push *")),
    "net(*)", "net(*.example.com)", "net(127.0.0.1:80)", "mcp(notes:*)", "tool(some_tool)", "script($x)",
]  # fmt: skip
COMMANDS = [
    "cat {}",
    "rm -r {}",
    "touch {}",
    "echo 1 > {}",
    "grep -r x {}",
    "python3 {}",
    "git $v {}",
    "$x",
    "cat *",
]
OTHERS = [
    Connect("a.example.com", 443), Connect("127.0.0.1", 80), External("notes", "add"),
    Undeclared("some_tool"), Spawn("worker", False), Escalate(hosts=("a.example.com",)),
    Escalate(unsandboxed=True),
]  # fmt: skip

paths = st.sampled_from(PATHS)
effects = st.one_of(
    st.tuples(st.sampled_from(["reading", "writing"]), paths),
    st.tuples(st.just("executing"), st.builds(str.format, st.sampled_from(COMMANDS), paths)),
    st.tuples(st.none(), st.sampled_from(OTHERS)),
)
calls = st.lists(effects, min_size=1, max_size=2)
setups = st.fixed_dictionaries(
    {
        "mode": st.sampled_from(Mode),
        "backend": st.sampled_from(["native", "landlock", "off"]),
        "allow": st.lists(st.sampled_from(RULES), max_size=5),
        "ask": st.lists(st.sampled_from(RULES), max_size=1),
        "deny": st.lists(st.sampled_from(RULES), max_size=1),
    }
)
law = settings(max_examples=200)


@pytest.fixture(autouse=True)
def files(ws, outside):
    write_files(ws, dict.fromkeys(["a", "src/b.py", ".env", "keys/k.pem", ".git/config"], ""))


def made(judge, call):
    return [getattr(judge, maker)(given) if maker else given for maker, given in call]


def strictness(judge, call):
    return judge.decide(*made(judge, call)).verdict.strictness


@law
@given(setups, calls, st.sampled_from(RULES), st.sampled_from(Verdict))
def test_a_deny_or_ask_rule_never_loosens_and_an_allow_rule_never_tightens(bench, setup, call, rule, verdict):
    judge = bench(**setup)
    before = strictness(judge, call)
    judge.add_rules([parse_rule(verdict, rule)])
    after = strictness(judge, call)
    assert after <= before if verdict == "allow" else after >= before


@law
@given(setups, calls, st.randoms(use_true_random=False))
def test_the_order_of_rules_never_matters(bench, setup, call, random):
    shuffled = {
        key: random.sample(value, len(value)) for key, value in setup.items() if isinstance(value, list)
    }
    first, second = bench(**setup), bench(**setup | shuffled)
    assert first.decide(*made(first, call)) == second.decide(*made(second, call))


@law
@given(setups, calls, effects)
def test_a_further_effect_never_loosens(bench, setup, call, more):
    judge = bench(**setup)
    assert strictness(judge, [*call, more]) >= strictness(judge, call)


@law
@given(setups, calls, st.builds(ProfileSettings, read_only=st.booleans(), prompts=st.booleans()))
def test_a_sub_agent_never_has_more_than_its_parent(bench, setup, call, profile):
    judge = bench(**setup)
    parent = strictness(judge, call)
    judge.policy = judge.policy.under(profile)
    assert strictness(judge, call) >= parent


@law
@given(setups, calls)
def test_every_verdict_is_explained(bench, setup, call):
    judge = bench(**setup)
    decision = judge.decide(*made(judge, call))
    assert decision.reasons and "could not be judged" not in decision.reasons[0]
    for finding in decision.findings:
        assert finding.remedy or finding.verdict == "allow"
        assert not finding.rule or f"{finding.rule} from rules.toml" in finding.reason


@law
@given(setups, effects)
def test_following_the_remedies_gives_a_yes(bench, setup, effect):
    judge = bench(**setup | {"ask": [], "deny": []})
    for _ in range(3):
        decision = judge.decide(*made(judge, [effect]))
        named = [re.search(r"add the allow rule (\w+\(.*\))", f.remedy) for f in decision.deciding]
        if decision.verdict != "ask" or not all(named):
            return
        judge.add_rules(parse_rule(Verdict.ALLOW, match[1]) for match in named)
    pytest.fail(f"It still asks: {decision.reasons}")


@law
@given(setups, calls)
def test_remembered_answers_settle_their_call_and_survive_being_written_down(bench, setup, call):
    for rules_for, verdict in ((grants_for, "allow"), (refusals_for, "deny")):
        judge = bench(**setup)
        if rules := judge.remembered(rules_for, Query("some_tool", {}, made(judge, call))):
            judge.add_rules(parse_rule(rule.verdict, str(rule)) for rule in rules)
            assert judge.decide(*made(judge, call)).verdict == verdict


@law
@given(setups, st.sampled_from(["a", "src", "src/b.py", ".env", "keys/k.pem", ".git/config"]))
def test_masks_search_and_decisions_agree(bench, ws, setup, path):
    judge = bench(**setup | {"mode": "accept_edits"})
    readable, writable = (decision.verdict == "allow" for decision in (judge.read(path), judge.write(path)))
    mask = judge.mask_for(path)
    assert (not (mask and mask.hidden), mask is None) == (readable, writable)
    assert judge.settle(may_read, str(ws / path), (ws / path).is_dir()) == readable
