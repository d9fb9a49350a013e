"""Effects that reach past the workspace: hosts, keys, MCP servers, sub-agents, escalation and the unknown."""

from dataclasses import replace

from handrail.core.decision import Finding, Layer, Mode, Verdict
from handrail.core.effects import (
    Connect,
    ConnectInside,
    Escalate,
    External,
    KeyUse,
    RespelledExternal,
    Sign,
    Spawn,
    Undeclared,
)
from handrail.policy.availability import has_server
from handrail.policy.compile import opens_sandbox
from handrail.policy.effects.case import Case, Ceiling, narrowly
from handrail.policy.effects.files import (
    EDITING_MODES,
    find_allowance,
    find_limit,
    report_limit,
    rule_for,
    zone,
)
from handrail.policy.limits import PROTECTED
from handrail.policy.patterns.hosts import LOOPBACK, comparable, is_private, parse_host_pattern
from handrail.policy.patterns.keys import spelled_as_rule
from handrail.policy.rules import Rule

_PROFILE = Ceiling("this agent's profile", "To allow it, add the server to the profile's mcp_servers.")


def judge_connect(case: Case, effect: Connect) -> None:
    subject, host = str(effect), comparable(effect.host)
    narrow = _host_rule(effect.host, effect.port)
    if _is_host_ruled(case, subject, host, effect.port, narrow):
        return
    if is_private(host):
        reason = f"{effect.address} is not a public address, so a rule has to name it."
        case.ask(Layer.BUILT_IN, subject, reason, narrow)
    else:
        # Only a rule on hosts widens the sandbox.
        _ask_unless_bypassed(case, subject, narrow, by_tool_rule=case.query.tool not in ("bash", "proxy"))


def judge_connect_inside(case: Case, effect: ConnectInside) -> None:
    """Any command can reach that server, so only a rule that speaks against it is in the way."""
    limits = (rules.for_host(LOOPBACK, effect.port) for rules in case.policy.limiting)
    if rule := next(filter(None, limits), None):
        case.cite(rule, str(effect))
    else:
        case.allow(str(effect), f"The server at {effect.address} is the sandbox's own.")


def judge_key_use(case: Case, effect: KeyUse) -> None:
    """It is done in the user's name, so no mode, hook or classifier stands in for them."""
    subject, (kind, text) = str(effect), spelled_as_rule(effect)
    narrow = None if "*" in text else narrowly(kind, text)
    if case.ceiling and (isinstance(effect, Sign) or effect.action == "push"):
        case.cap(subject, case.ceiling)
    rules = (rules.for_key(kind, text) for rules in (*case.policy.limiting, case.policy.allow))
    if rule := next(filter(None, rules), None):
        case.cite(rule, subject, narrow)
    else:
        reason = f"It needs approval to {subject}. Saying yes once covers all of this command."
        case.ask(Layer.BUILT_IN, subject, reason, narrow, "have a person approve it")


def judge_external(case: Case, effect: External) -> None:
    policy, subject = case.policy, str(effect)
    narrow = narrowly("mcp", f"{effect.server}:{effect.tool}")
    if not all(has_server(profile, effect.server) for profile in policy.profiles):
        case.cap(subject, _PROFILE)
    allowed = policy.allow.for_mcp(effect.server, effect.tool) or case.tool_rule
    if case.ceiling and not allowed:
        remedy = f"If it only reads, add the allow rule {narrow}. {case.ceiling.remedy}"
        case.cap(subject, replace(case.ceiling, remedy=remedy))
    is_respelled = isinstance(effect, RespelledExternal)
    limits = (
        rules.for_mcp(*effect) or (rules.for_respelled_mcp(*effect) if is_respelled else None)
        for rules in policy.limiting
    )
    if rule := next(filter(None, limits), allowed):
        case.cite(rule, subject, narrow)
    else:
        _ask_unless_bypassed(case, subject, None if "*" in narrow.pattern else narrow)


def judge_spawn(case: Case, effect: Spawn) -> None:
    subject, deepest = str(effect), case.policy.settings.agent.max_depth
    if len(case.policy.profiles) >= deepest:
        reason = f"Agents nest only {deepest} deep (agent.max_depth). Do it yourself."
        case.add(Finding(Verdict.DENY, Layer.CEILING, subject, reason))
    elif effect.read_only:
        case.allow(subject, "A read-only sub-agent needs no approval.")
    elif case.ceiling:
        case.cap(subject, case.ceiling)
    elif case.policy.mode in EDITING_MODES:
        case.allow(subject, f"The {case.policy.mode} mode allows this: {subject}.")
    else:
        _ask_unless_bypassed(case, subject, narrowly("tool", f"{case.query.tool} profile={effect.profile}"))


def judge_undeclared(case: Case, effect: Undeclared) -> None:
    if case.ceiling:
        case.cap(str(effect), case.ceiling)
    else:
        _ask_unless_bypassed(case, str(effect), narrowly("tool", effect.tool))


def judge_escalate(case: Case, effect: Escalate) -> None:
    """Only a person widens the sandbox, and is asked only for what the settings do not already open."""
    if any(effect._replace(read=())):
        if case.ceiling:
            case.cap(str(effect), case.ceiling)
        case.needs_writable_sandbox = True
    for path in effect.read:
        _escalate_path(case, path, writes=False)
    for path in effect.write:
        _escalate_path(case, path, writes=True)
    hosts = tuple(host for host in effect.hosts if _escalates_host(case, host))
    all_hosts = effect.all_hosts and case.policy.mode is not Mode.BYPASS
    sweeping = Escalate(all_hosts=all_hosts, write_all=effect.write_all, unsandboxed=effect.unsandboxed)
    publish = tuple(port for port in effect.publish if port not in case.policy.settings.network.publish)
    case.opens.rights = sweeping._replace(hosts=hosts, publish=publish)
    if publish:
        subject = str(Escalate(publish=publish))
        way = "have a person approve the call, or list the port in network.publish"
        case.ask(Layer.BUILT_IN, subject, f"It needs approval to {subject}.", None, way)
    if any(sweeping := sweeping._replace(no_undo=effect.no_undo)):
        reason = f"It needs a person's approval, each time, to {sweeping}."
        way = "have a person approve the call, or add allow rules for just the paths and hosts that it needs"
        if sweeping == Escalate(no_undo=True):
            way = "have a person approve the call, or raise history.max_bytes"
        case.ask(Layer.BUILT_IN, str(sweeping), reason, None, way)


def _escalate_path(case: Case, path: str, writes: bool) -> None:
    target = case.facts.resolve(path)
    access = f"{'write' if writes else 'read'} {target.shown}"
    subject = f"let this one command {access}"
    open_zones = ("workspace", "private") if writes else ("workspace", "private", "readable")
    if (limit := find_limit(case, target, writes)) is PROTECTED:
        case.allow(subject, f"This opens nothing, and a change is judged by its content: {subject}.")
    elif limit:
        report_limit(case, limit, subject, target, writes)
        case.opens.add_path(target.path, writes)
    elif zone(case, target) in open_zones:
        case.allow(subject, f"The sandbox already lets commands {access}.")
    elif allowed := find_allowance(case, target, writes):
        case.cite(allowed.rule, subject)
        if not opens_sandbox(case.policy, case.facts, allowed):
            case.granted.add_path(target.path, writes)
    else:
        case.ask(Layer.BUILT_IN, subject, f"It needs approval to {subject}.", rule_for(case, target, writes))
        case.opens.add_path(target.path, writes)


def _escalates_host(case: Case, spelled: str) -> bool:
    """Judge one host of an escalation, and say whether a yes has to open it."""
    subject, wanted = f"let this one command reach {spelled}", parse_host_pattern(spelled)
    narrow = None if "*" in wanted.host or wanted.socket else narrowly("net", spelled)
    if _is_host_ruled(case, subject, wanted.host, wanted.port, narrow):
        return any(rules.for_host(wanted.host, wanted.port) for rules in case.policy.limiting)
    if case.policy.mode is Mode.BYPASS and not is_private(wanted.host):
        case.allow(subject, f"The bypass mode allows this: {subject}.")
        return False
    case.ask(Layer.BUILT_IN, subject, f"It needs approval to {subject}.", narrow)
    return True


def _is_host_ruled(case: Case, subject: str, host: str, port: int | None, narrow: Rule | None) -> bool:
    for rules in (*case.policy.limiting, case.policy.allow):
        by_name = rules.verdict is Verdict.ALLOW and is_private(host)
        if rule := rules.for_host(host, port, by_name=by_name):
            case.cite(rule, subject, narrow)
            return True
    return False


def _host_rule(host: str, port: int) -> Rule | None:
    pattern = Connect(host, port).address
    try:
        return None if "*" in parse_host_pattern(pattern).host else narrowly("net", pattern)
    except ValueError:
        return None


def _ask_unless_bypassed(case: Case, subject: str, narrow: Rule | None, by_tool_rule: bool = True) -> None:
    mode = case.policy.mode
    if mode is Mode.BYPASS:
        case.allow(subject, f"The bypass mode allows this: {subject}.")
    elif not case.is_vouched_for(subject, by_tool_rule=by_tool_rule):
        reason = f"The {mode} mode needs approval to {subject}."
        case.ask(Layer.MODE, subject, reason, narrow, "" if narrow else "use the mode bypass")
