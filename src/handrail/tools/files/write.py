from functools import partial

from handrail.core.changes import Put
from handrail.core.errors import Failed
from handrail.core.paths import Target
from handrail.core.plan import Plan
from handrail.core.text import Document, Splice
from handrail.core.tool import Kind, ToolInput, tool
from handrail.core.view import WorkspaceView
from handrail.core.wording import count, encodable
from handrail.tools.files.drafts import draft_write
from handrail.tools.files.planning import EncodingName, new_content, open_document, plan_rewrite, put_plan
from handrail.tools.files.replacing import with_line_ends


class WriteInput(ToolInput):
    path: str
    content: str
    encoding: EncodingName = None


@tool(kind=Kind.EDIT, draft=draft_write)
async def write(args: WriteInput, view: WorkspaceView) -> Plan:
    return await plan_rewrite(view, args.path, partial(_plan, args, view), len(args.content), args.encoding)


def _plan(args: WriteInput, view: WorkspaceView, target: Target, before: bytes | None) -> Plan:
    if before is not None:
        view.ensure_current(target, before)
    name, text = target.shown, args.content
    lines = count(text.count("\n") + (text[-1:] not in "\n"), "line")
    document = open_document(target, before or b"", args.encoding)
    if before is None:
        content = new_content(target, text, args.encoding)
        title, summary = f"Create {name}", f"Created {name} ({lines})."
    else:
        content = rewritten(document, text)
        title, summary = f"Write {name}", f"Wrote {name} ({lines})."
    data = {"bytes": len(content), "created": before is None}
    return put_plan(Put(target, content, before), title, summary, data, document.encoding)


def rewritten(document: Document, text: str) -> bytes:
    """A whole new text, in the encoding and with the line ends of the old one."""
    old = document.text
    if "\ufffd" in text and encodable(old) != old:
        raise Failed(
            f"Not changed: {document.name} has bytes that are not valid text, which read shows as U+FFFD. "
            "Writing that back would destroy them. Use edit on the text around them."
        )
    if document.encoding.bom:
        text = text.removeprefix("\ufeff")
    return document.spliced([Splice(0, len(old), with_line_ends(text, old, document.line_end_at(0)))])
