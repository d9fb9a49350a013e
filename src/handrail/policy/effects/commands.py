"""Command lines: each simple command in them, and the sandbox that they would run in."""

from posixpath import join

from handrail.core.decision import Finding, Layer, Mode, Verdict
from handrail.core.effects import Execute, JobInput
from handrail.core.errors import HandrailError
from handrail.policy.effects.case import NO_WAY, Case, Ceiling, narrowly, quoted, removal
from handrail.policy.effects.command_paths import CommandPaths
from handrail.policy.effects.files import zone
from handrail.policy.effects.surroundings import Surroundings
from handrail.policy.patterns.commands import exact_command_pattern
from handrail.policy.rules import Rule
from handrail.policy.ruleset import RuleSet
from handrail.policy.shell import Analysis, Command, Hazard, analyse, analyse_argv
from handrail.policy.shell.expansion import escape
from handrail.policy.shell.kept import commands_behind, may_hide_commands

_RESTRICTED = Ceiling("the setting restricted", "To run commands in this workspace, remove that setting.")
_NO_EXECUTION = Ceiling("the setting allow_execution = false", "To run commands, remove that setting.")
_ODD_NAMES = "[-+@;(),!]*"
"""Names that a program could take for an option, a file of options, or a part of an expression of `find`."""


def judge_execute(case: Case, effect: Execute, unsandboxed: bool) -> None:
    analysis = analyse_argv(effect.argv) if effect.argv else _analyse_line(case, effect)
    around = Surroundings(case, effect, unsandboxed)
    script = effect.command.strip()
    case.runs_commands = True
    kept, commands = commands_behind(effect.variables), analysis.commands
    for name, command in kept.items():
        is_covered = around.is_tight and (analysis.read_only or name not in effect.unapproved)
        _judge_kept(case, around, command, name, effect, is_covered)
    if kept:
        case.commands_only_read = False
        # Whatever they make a reading program do, the read-only sandbox holds it to reading.
        analysis = analysis if around.is_tight else analysis._replace(commands=(*kept.values(), *commands))
    _judge_line(case, around, analysis, script)
    for hazard in analysis.hazards:
        _judge_hazard(case, hazard, script)
    paths = CommandPaths(case, around, effect.cwd, analysis)
    for command in commands:
        _judge_command(case, around, command, script, is_opaque=bool(analysis.opaque))
        paths.judge(command)
    if analysis.opaque:
        _judge_opaque(case, analysis, script)


def judge_job_input(case: Case, effect: JobInput) -> None:
    """A job keeps the sandbox that it started in, so its input cannot be confined to the read-only one."""
    if not case.needs_writable_sandbox:
        reason = (
            f"Nothing was sent: job {effect.job} can change files, and now only read-only commands may run. "
            "Start it again, or leave the plan mode."
        )
        case.add(Finding(Verdict.DENY, Layer.CEILING, str(effect), reason))


def _analyse_line(case: Case, effect: Execute) -> Analysis:
    """`rg x *.py` only reads if no file there has a name like an option, and the line makes none."""
    analysis = analyse(effect.command, variables=effect.variables)
    if analysis.read_only or analysis.opaque or not any(use.glob for use in analysis.paths):
        return analysis
    hopeful = analyse(effect.command, plain_names=True, variables=effect.variables)
    if not hopeful.read_only:
        return analysis
    # Every folder is looked at, so that one pass names the facts for all of them.
    plain = [_has_plain_names(case, effect.cwd, folder) for folder in hopeful.assumes_plain]
    return hopeful if all(plain) else analysis


def _has_plain_names(case: Case, cwd: str, folder: str) -> bool:
    if folder.startswith(("~", "..")):
        return False
    try:
        target = case.facts.resolve(join(cwd, folder))
    except HandrailError:
        return False
    return zone(case, target) == "workspace" and not case.facts.expand(f"{escape(target.path)}/{_ODD_NAMES}")


def _judge_line(case: Case, around: Surroundings, analysis: Analysis, script: str) -> None:
    settings = case.policy.settings
    if settings.restricted or settings.allow_execution is False:
        case.cap(f"run {quoted(script)}", _RESTRICTED if settings.restricted else _NO_EXECUTION)
    for rules in case.policy.limiting:
        if rule := rules.scripts.get(script):
            case.cite(rule, f"run {quoted(script)}", narrowly("script", script))
    if analysis.read_only:
        return
    around.refuse_unenforced_denials(f"run {quoted(script)}")
    case.commands_only_read = False
    if not case.ceiling or around.is_preview:
        case.needs_writable_sandbox = True
    if case.ceiling and not around.backend.confines:
        case.cap(f"run {quoted(script)}", case.ceiling, ", as there is no sandbox to keep it from writing")


def _judge_hazard(case: Case, hazard: Hazard, script: str) -> None:
    subject = f"run {quoted(script)}"
    if hazard.level == "floor":
        reason = f"The built-in floor refuses this. {hazard.reason}"
        case.add(Finding(Verdict.DENY, Layer.FLOOR, subject, reason, NO_WAY))
    elif case.policy.settings.preset == "strict":
        remedy = 'To allow it, the user can set preset = "standard".'
        if hazard.kind == "network_client":
            remedy = f"Use the fetch or download tool instead. {remedy}"
        reason = f"The strict preset denies this. {hazard.reason}"
        case.add(Finding(Verdict.DENY, Layer.RULE, subject, reason, remedy))


def _judge_command(case: Case, around: Surroundings, command: Command, script: str, is_opaque: bool) -> None:
    policy, subject = case.policy, f"run {quoted(command.source)}"
    if _is_limited(case, command, script, subject) or is_opaque:
        return
    if command.read_only:
        case.allow(subject, f"{quoted(command.source)} only reads.")
    elif rule := policy.allow.scripts.get(script) or policy.allow.commands.find(command.allow_words):
        case.cite(rule, subject)
    elif not around.lets_run(subject):
        around.ask(subject, _rule_for(command, script))


def _judge_kept(
    case: Case, around: Surroundings, command: Command, name: str, effect: Execute, is_covered: bool
) -> None:
    """`is_covered`: the sandbox, and the yes to the line that set it, leave nothing to ask about."""
    value, is_kept = dict(effect.variables)[name], not effect.by_program
    subject = f"run with {quoted(command.source)}" + ", which the shell has kept" * is_kept
    until = f" until `restart: true` or `unset {name}`" * is_kept
    if _is_limited(case, command, command.source, subject):
        return
    if may_hide_commands(name, value) and (guard := _guard(case)):
        variable = f"{'kept ' * is_kept}variable {name}"
        reason = f"The {variable} can start other commands, so the {guard.cited} cannot be checked."
        other_way = f"run `unset {name}` by itself" if is_kept else f"leave {name} out of `env`"
        case.ask(Layer.RULE, subject, reason, None, other_way)
    elif rule := case.policy.allow.commands.find(command.allow_words):
        case.cite(rule, subject)
    elif not is_covered and not around.lets_run(subject):
        around.ask(subject + until, _rule_for(command, command.source))


def _guard(case: Case) -> Rule | None:
    """A rule that a command could hide from."""
    return next((r for r in case.policy.rules if r.kind == "bash" and r.verdict is not Verdict.ALLOW), None)


def _is_limited(case: Case, command: Command, script: str, subject: str) -> bool:
    for rules in case.policy.limiting:
        for spelling in command.spellings:
            if rule := rules.commands.find(spelling):
                case.cite(rule, subject, _rule_for(command, script))
                return True
    for rules in case.policy.limiting:
        if rule := _possible_match(rules, command):
            reason = f"An argument is known only at run time, so the {rule.cited} may apply: {subject}."
            remedy = f"Spell the argument out. {removal(rule)}"
            case.add(Finding(Verdict.ASK, Layer.RULE, subject, reason, remedy, rule.brief, rule.source))
            return True
    return False


def _possible_match(rules: RuleSet, command: Command) -> Rule | None:
    """A rule whose fixed words an argument such as the one in `git $verb` could turn out to be."""
    unknown = {w.text: "*" if w.splits else w.pattern or w.text for w in command.words if not w.literal}
    for spelling in command.spellings if unknown and rules.commands else ():
        first = next((index for index, word in enumerate(spelling) if word in unknown), None)
        if first and (rule := rules.commands.find_possible(spelling[:first], unknown[spelling[first]])):
            return rule
    return None


def _judge_opaque(case: Case, analysis: Analysis, script: str) -> None:
    policy, subject = case.policy, f"run {quoted(script)}"
    reason = f"It is not certain what {quoted(script)} would run. {analysis.opaque[0]}"
    plainer = "write the command out plainly, or put it in a script file and run that"
    if guard := _guard(case):
        case.ask(Layer.RULE, subject, f"{reason} So the {guard.cited} cannot be checked.", None, plainer)
    elif policy.mode is Mode.BYPASS or policy.settings.allow_execution:
        case.allow(subject, f"{reason} There is no rule on commands that it could hide from.")
    elif not case.is_vouched_for(subject, by_tool_rule=False):
        case.ask(Layer.MODE, subject, reason, None, f"{plainer}, or use the mode bypass")


def _rule_for(command: Command, script: str) -> Rule:
    """The command's own words, unless they leave open what it does: then only this very line."""
    is_open_ended = command.runs_code or command.stdin_text or any(word.computed for word in command.words)
    if is_open_ended or not command.allow_words:
        return narrowly("script", script)
    return narrowly("bash", exact_command_pattern(command.allow_words))
