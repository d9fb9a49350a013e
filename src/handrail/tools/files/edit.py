from collections.abc import Sequence

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from handrail.core.changes import Put
from handrail.core.errors import Failed, Invalid
from handrail.core.paths import Target
from handrail.core.plan import Plan
from handrail.core.text import Document
from handrail.core.tool import Kind, ToolInput, tool
from handrail.core.view import SpanCheck, WorkspaceView
from handrail.core.wording import count, listed
from handrail.tools.files.drafts import draft_edit
from handrail.tools.files.inserting import plan_insertion
from handrail.tools.files.planning import EncodingName, new_content, open_document, plan_rewrite, put_plan
from handrail.tools.files.replacing import Replaced, replace


class Replacement(ToolInput):
    old_string: str
    new_string: str
    replace_all: bool = False


class EditInput(ToolInput):
    path: str
    old_string: str
    new_string: str
    replace_all: bool = False
    encoding: EncodingName = None
    # Only a dialect lists it.
    after_line: SkipJsonSchema[int | None] = Field(None, ge=0, le=2**31)


class MultiEditInput(ToolInput):
    path: str
    edits: list[Replacement] = Field(min_length=1, max_length=1000)
    encoding: EncodingName = None


@tool(kind=Kind.EDIT, draft=draft_edit)
async def edit(args: EditInput, view: WorkspaceView) -> Plan:
    if args.after_line is not None:
        if args.old_string:
            raise Invalid("Give either the text to replace or the line to insert after, not both.")
        return await plan_insertion(view, args.path, args.after_line, args.new_string, args.encoding)
    return await _plan(view, args.path, [args], args.encoding)


@tool(kind=Kind.EDIT, draft=draft_edit)
async def multi_edit(args: MultiEditInput, view: WorkspaceView) -> Plan:
    return await _plan(view, args.path, args.edits, args.encoding)


async def _plan(
    view: WorkspaceView, path: str, edits: Sequence[Replacement | EditInput], label: str | None
) -> Plan:
    def plan(target: Target, before: bytes | None) -> Plan:
        if before is None and edits[0].old_string:
            raise view.missing(target)
        check = None if before is None else view.span_check(target, before)
        return _edited(target, before, edits, label, check)

    weight = sum(len(edit.old_string) + len(edit.new_string) for edit in edits)
    return await plan_rewrite(view, path, plan, weight, label, passes=len(edits))


def _edited(
    target: Target,
    before: bytes | None,
    edits: Sequence[Replacement | EditInput],
    label: str | None,
    check: SpanCheck | None,
) -> Plan:
    name = target.shown
    creating = before is None
    content = new_content(target, edits[0].new_string, label) if before is None else before
    document = open_document(target, content, label)
    encoding = document.encoding
    done: list[Replaced] = []
    for number, edit in enumerate(edits[creating:], 1 + creating):
        document = Document(content, name, encoding) if done else document
        try:
            content, replaced = replace(document, edit.old_string, edit.new_string, edit.replace_all, check)
        except Failed as error:
            if len(edits) == 1:
                raise
            raise Failed(f"Edit {number} of {len(edits)} failed, so none was made. {error}") from None
        done.append(replaced)
    if creating:
        summary = f"Created {name}."
    elif len(done) == 1:
        summary = f"Edited {name} ({done[0]})."
    else:
        summary = f"Made {count(len(done), 'edit')} in {name}: {listed([f'({each})' for each in done], 20)}."
    data = {"replacements": sum(each.times for each in done), "matched": [each.step for each in done]}
    title = f"{'Create' if creating else 'Edit'} {name}"
    return put_plan(Put(target, content, before), title, summary, data, encoding)
