"""New lines at a line's number, for the editors that ask for that."""

import re
from itertools import islice

from handrail.core.changes import Put
from handrail.core.errors import Failed, Invalid
from handrail.core.paths import Target
from handrail.core.plan import Plan
from handrail.core.text import Splice
from handrail.core.view import WorkspaceView
from handrail.core.wording import count
from handrail.tools.files.planning import open_document, plan_rewrite, put_plan


async def plan_insertion(view: WorkspaceView, path: str, after: int, new: str, label: str | None) -> Plan:
    if not new:
        raise Invalid("There is no text to insert. For an empty line, give a newline.")

    def plan(target: Target, before: bytes | None) -> Plan:
        if before is None:
            raise view.missing(target)
        check = view.span_check(target, before)
        document, name = open_document(target, before, label), target.shown
        text = document.text
        line = r"[^\n]*\n|[^\n]+" if "\n" in text else r"[^\r]*\r|[^\r]+"
        ends = [found.end() for found in islice(re.finditer(line, text), after)]
        if len(ends) < after:
            raise Failed(f"Not edited: {name} has {count(len(ends), 'line')}, so there is no line {after}.")
        # A number means something only to one who has seen that line.
        start = ends[-2] if after > 1 else 0
        check(text, [Splice(start, start, "")])
        at = ends[-1] if ends else 0
        line_end = document.line_end_at(max(at - 1, 0)) or "\n"
        lines = new.replace("\r\n", "\n").removesuffix("\n").split("\n")
        joined = line_end.join(lines)
        # A last line with no end stays one.
        added = line_end + joined if at and text[at - 1] != line_end[-1] else joined + line_end
        put = Put(target, document.spliced([Splice(at, at, added)]), before)
        summary = f"Inserted {count(len(lines), 'line')} in {name}, after line {after}."
        return put_plan(put, f"Edit {name}", summary, {}, document.encoding)

    return await plan_rewrite(view, path, plan, len(new), label)
