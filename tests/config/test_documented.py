import re
from collections.abc import Mapping
from typing import get_args, get_origin

from handrail.config.mistakes import fields_of
from handrail.core.settings import Settings
from support import PROJECT_ROOT

PAGE = (PROJECT_ROOT / "docs/configuration.md").read_text()


def keys_of(record, prefix=""):
    for name, kind in fields_of(record).items():
        inner = next((argument for argument in (kind, *get_args(kind)) if fields_of(argument)), None)
        if prefix + name == "rules":
            yield from ("rules.allow", "rules.ask", "rules.deny")
        elif inner:
            yield from keys_of(inner, f"{prefix}{name}.{'NAME.' if get_origin(kind) is Mapping else ''}")
        else:
            yield prefix + name


def test_the_tables_list_every_key_and_no_other():
    first_cells = re.findall(r"(?m)^\| (`.*?) \|", PAGE.partition("## Keys")[2])
    assert set(re.findall(r"`(.*?)`", " ".join(first_cells))) == {"version", *keys_of(Settings)}


def test_the_example_loads(load):
    settings = load(given=re.search(r"(?s)```toml\n(.*?)```", PAGE)[1]).settings
    assert settings.mode == "accept_edits" and len(settings.rules) == 3 and list(settings.mcp) == ["notes"]
