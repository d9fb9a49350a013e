"""The settings that have arguments and flags of their own, in the shape of a config file."""

from collections.abc import Iterable, Mapping
from typing import Any


def overrides_from(
    settings: Mapping[str, Any] | None,
    mode: str | None,
    allow: Iterable[str],
    ask: Iterable[str],
    deny: Iterable[str],
    sandbox: str | None,
) -> dict[str, Any]:
    overrides = dict(settings or {})
    if mode is not None:
        overrides["mode"] = str(mode)
    if sandbox is not None:
        overrides["sandbox"] = {**overrides.get("sandbox", {}), "backend": sandbox}
    for verdict, given in {"allow": allow, "ask": ask, "deny": deny}.items():
        if texts := [given] if isinstance(given, str) else list(given):
            rules = overrides.get("rules", {})
            overrides["rules"] = {**rules, verdict: [*rules.get(verdict, ()), *texts]}
    return overrides
