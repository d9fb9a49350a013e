"""Prints docs/tools.md from the catalog: .venv/bin/python scripts/tools_doc.py > docs/tools.md"""

import json

from handrail.tools import agents, code, files, history, search, session, shell, web

FAMILIES = {
    "Files": (files, "tool-guide.md#files"),
    "Search": (search, "tool-guide.md#search"),
    "Shell": (shell, "tool-guide.md#commands"),
    "History": (history, "undo.md"),
    "Code": (code, "tool-guide.md#language-servers"),
    "Web": (web, "tool-guide.md#web"),
    "Session": (session, "tool-guide.md#session-tools"),
    "Agents": (agents, "agents.md"),
}
OPENING = """\
# Tools

Each tool as a model sees it. `scripts/tools_doc.py` makes this page from the catalog. Times are seconds,
and lines count from 1. Tools marked † are deferred: listed only after `tool_search`, but callable by
name. The tools of [MCP servers](mcp.md) are named `mcp__SERVER__TOOL`."""


def type_of(field):
    if "enum" in field:
        return ", ".join(f"`{choice}`" for choice in field["enum"])
    if "anyOf" in field:
        return " or ".join(map(type_of, field["anyOf"]))
    if field.get("type") == "array":
        return f"list of {type_of(field.get('items', {}))}"
    if field.get("properties"):
        return "{" + ", ".join(f"`{name}`" for name in field["properties"]) + "}"
    return field.get("type", "any")


def section(tool):
    rows = []
    for name, field in tool.schema["properties"].items():
        default = f"`{json.dumps(field['default'])}`" if "default" in field else ""
        cells = (
            f"`{name}`",
            type_of(field),
            "required" if name in tool.schema.get("required", ()) else default,
        )
        meaning = field.get("description", "").replace("|", "\\|")
        rows.append(f"| {' | '.join(cells)} | {meaning} |")
    table = "\n".join(("| Argument | Type | Default | Meaning |", "|---|---|---|---|", *rows)) if rows else ""
    return "\n\n".join(filter(None, (f"### `{tool.name}`{' †' * tool.deferred}", tool.description, table)))


parts = [OPENING]
for title, (family, page) in FAMILIES.items():
    parts.append(f"## {title}\n\nSee also [how these behave]({page}).")
    parts += [section(tool) for tool in family.TOOLS if not tool.for_people]
print("\n\n".join(parts))
