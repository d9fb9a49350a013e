"""From a call to its plan: validate, run the pre-hooks, and let the tool say what it would do."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from handrail.core.decision import Verdict
from handrail.core.effects import Effect, Read, Write
from handrail.core.errors import Denied, Failed, HandrailError, Invalid
from handrail.core.kept import KeptShell
from handrail.core.offload import QUICK_BYTES, offload
from handrail.core.paths import Target, is_within
from handrail.core.plan import Plan
from handrail.core.ports.shell import Attachment
from handrail.core.tool import Kind
from handrail.core.view import WorkspaceView
from handrail.pipeline.arguments import parse_arguments, validate
from handrail.pipeline.call import Call
from handrail.pipeline.dialects.translation import as_called, translate
from handrail.pipeline.hooks.runner import run_before
from handrail.pipeline.protected_writes import with_protected_writes
from handrail.policy.decide import Query

_PATCH_STARTS = ("*** Begin Patch", "diff --git ", "--- ")


def take_our_name(call: Call) -> None:
    """From here on rules, hooks, events and the audit log see one name for a tool, whatever it was called."""
    if call.variant or not (form := call.agent.catalog.form_named(call.name)):
        return
    if form.choose:
        call.arguments = parse_arguments(call.arguments, call.session.settings.limits)
        form = form.choose(call.arguments, call.agent.view)
    call.form, call.name = form, form.tool


def kept_shell(call: Call) -> KeptShell | None:
    return call.agent.shell if call.form and call.form.keeps_shell else None


async def accept_arguments(call: Call) -> None:
    large = isinstance(call.arguments, str | bytes) and len(call.arguments) > QUICK_BYTES
    await offload(lambda: _accept_as_sent(call), slow=large)


async def apply_pre_hooks(call: Call) -> None:
    hooks = call.session.hooks.matching("pre_tool", call.name, call.agent.depth)
    if not hooks:
        return
    call.before_hooks = call.input.model_dump(exclude_unset=True) if kept_shell(call) else None
    _name_kept_folder(call)

    def accept_rewritten(arguments: Mapping[str, Any]) -> Mapping[str, Any]:
        if kept_shell(call) and not call.input.cwd and arguments.get("cwd") == call.arguments.get("cwd"):
            # The hook has only handed it back. The shell may yet move before the call runs.
            arguments = {name: value for name, value in arguments.items() if name != "cwd"}
        try:
            return _accept(call, arguments)
        except Invalid as error:
            raise Invalid(f"A hook rewrote the input, and what it gave is wrong. {error}") from None

    outcome = await run_before(hooks, call.hook_input("pre_tool"), accept_rewritten)
    call.hook_finding = outcome.finding
    call.heed(outcome)


async def apply_pre_hooks_unchanged(call: Call) -> None:
    """For a call that another agent carries out as it was sent, so that a rewrite has to be a no."""

    def refuse_rewritten(arguments: Mapping[str, Any]) -> Mapping[str, Any]:
        if arguments != call.arguments:
            wanted = json.dumps(arguments, default=str)
            raise Denied(f"Denied. A hook wants this call made with other input. Call it again with {wanted}")
        return arguments

    if hooks := call.session.hooks.matching("pre_tool", call.name, call.agent.depth):
        outcome = await run_before(hooks, call.hook_input("pre_tool"), refuse_rewritten)
        call.hook_finding = outcome.finding or call.hook_finding
        call.heed(outcome)


async def follow_kept_shell(call: Call) -> None:
    """What the hooks have said of a command holds only for the folder that they were told."""
    told = call.arguments.get("cwd")
    _name_kept_folder(call)
    if call.before_hooks is not None and call.arguments.get("cwd") != told:
        _accept(call, call.before_hooks)
        await apply_pre_hooks(call)


async def make_plan(call: Call, *, only_to_judge: bool = False) -> Plan:
    """Whatever the planner looked at is an effect too, since its answer or its failure may quote it."""
    looked_at: dict[Target, None] = {}
    view = call.agent.view.guarded(looked_at.setdefault)
    # The session that read the files may be gone. The ticket checks that they are still the same.
    view = view.having_seen_all() if call.resumed else view
    ports = call.agent.ports | {
        WorkspaceView: view,
        Attachment | None: call.attachment,
        KeptShell | None: kept_shell(call),
    }
    _name_kept_folder(call)
    planner = call.tool.estimate if only_to_judge and call.tool.estimate else call.tool.planner
    try:
        plan = await planner(call.input, *(ports[port] for port in call.tool.ports))
    except (HandrailError, OSError) as error:
        failure = error if isinstance(error, HandrailError) else failure_from(error)
        if not looked_at and isinstance(failure, Invalid):
            raise
        title = " ".join((call.name, *(target.shown for target in list(looked_at)[:3])))
        plan = Plan.answering(title, failure.to_result(), *_intended_writes(call, looked_at, only_to_judge))
    plan = await with_protected_writes(call, plan)
    return replace(plan, effects=plan.effects + _undeclared_reads(plan, looked_at)) if looked_at else plan


def failure_from(error: OSError) -> Failed:
    place = f" ({error.filename})" if error.filename else ""
    return Failed(f"The system refused: {error.strerror or error}{place}. Mend that, then call again.")


def _accept_as_sent(call: Call) -> None:
    limits, sent = call.session.settings.limits, call.arguments
    # Codex's models send a patch as free text.
    if call.name == "apply_patch" and isinstance(sent, str) and sent.lstrip().startswith(_PATCH_STARTS):
        sent = {"patch": sent}
    ours = translate(call.tool, call.form, parse_arguments(sent, limits), limits)
    shown = as_called(call.tool, call.form)
    call.input, call.arguments = validate(call.tool, ours.arguments, limits, shown, ours.their_names)
    call.notes += ours.notes
    call.most_characters = ours.characters


def _name_kept_folder(call: Call) -> None:
    """Hooks, rules on arguments and the audit log are told where the command runs, as if it had said so."""
    if (shell := kept_shell(call)) and not call.input.cwd:
        others = {name: value for name, value in call.arguments.items() if name != "cwd"}
        has_folder = shell.state.folder and not call.input.restart
        call.arguments = others | {"cwd": shell.state.folder} if has_folder else others


def _accept(call: Call, arguments: object) -> Mapping[str, Any]:
    limits = call.session.settings.limits
    call.input, plain = validate(call.tool, parse_arguments(arguments, limits), limits)
    call.arguments = plain
    _name_kept_folder(call)
    return dict(call.arguments)


def _undeclared_reads(plan: Plan, looked_at: Mapping[Target, None]) -> tuple[Effect, ...]:
    reads = [effect for effect in plan.effects if isinstance(effect, Read)]
    declared = {effect.target for effect in reads}
    # To find that a file is not there yet reveals nothing that creating it would not.
    declared |= {
        effect.target for effect in plan.effects if isinstance(effect, Write) and effect.action == "create"
    }
    searched = [effect.target.path for effect in reads if effect.recursive]
    return tuple(
        Read(target)
        for target in looked_at
        if target not in declared and not any(is_within(target.path, folder) for folder in searched)
    )


def _intended_writes(call: Call, looked_at: Mapping[Target, None], only_to_judge: bool) -> tuple[Effect, ...]:
    """What a failed edit meant to change, where the verdict on that is the better answer.

    It is for `check`, and where the file may not be changed: the failure would invite another try.
    """
    if call.tool.kind is not Kind.EDIT:
        return ()
    writes = tuple(map(Write, looked_at))
    refused = call.agent.policy.decide(Query(call.name, call.arguments, writes)).verdict is Verdict.DENY
    if not (call.approver or call.session.approvals.approvers or call.by_person):
        refused |= bool(call.session.runner.protected.among([target.path for target in looked_at]))
    return writes if refused or only_to_judge else ()
