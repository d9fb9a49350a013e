"""Which tools a caller has at all. It is settled before a plan is made, as planning can start a program."""

from fnmatch import fnmatchcase

from handrail.core.decision import Decision, Finding, Layer, Verdict
from handrail.core.settings import ProfileSettings
from handrail.core.tool import Kind, Tool
from handrail.policy.policy import Policy

SEARCH_TOOL = "tool_search"


def withholding(policy: Policy, tool: Tool, is_set_up: bool, by_person: bool = False) -> Decision | None:
    """The denial of every call of this tool, if the caller does not have it."""
    if why := _why_withheld(policy, tool, is_set_up):
        reason = f"`{tool.name}` is not available: {why}"
    elif tool.for_people and not by_person:
        reason = f"`{tool.name}` is for the user alone. Ask them to run `handrail {tool.name}`."
    else:
        return None
    return Decision(Verdict.DENY, (Finding(Verdict.DENY, Layer.CEILING, tool.name, reason),))


def is_offered(policy: Policy, tool: Tool, is_set_up: bool) -> bool:
    """Whether some call of it by a model could be allowed, so that listing it has a point."""
    return not (
        withholding(policy, tool, is_set_up)
        or policy.denies_tool(tool.name)
        or (tool.server and policy.deny.for_mcp(tool.server, tool.real_name))
    )


def _why_withheld(policy: Policy, tool: Tool, is_set_up: bool) -> str:
    settings = policy.settings
    if settings.restricted and (tool.executes or tool.kind is Kind.EXECUTE):
        return "this workspace is restricted, so nothing in it is executed. Unset `restricted` to have it."
    if tool.feature and not getattr(settings.features, tool.feature):
        return f"it is switched off. Set features.{tool.feature} = true to have it."
    if not is_set_up:
        return f"it is not set up. See its settings, under [{tool.name}], in the configuration page."
    if not all(_profile_has(profile, tool) for profile in policy.profiles):
        return "this agent's profile does not include it. Report back, and let the main agent do it."
    return ""


def has_server(profile: ProfileSettings, server: str) -> bool:
    return any(fnmatchcase(server, pattern) for pattern in profile.mcp_servers)


def _profile_has(profile: ProfileSettings, tool: Tool) -> bool:
    if tool.name == SEARCH_TOOL:
        return profile.search and profile.deferred_tools
    if (tool.deferred and not profile.deferred_tools) or (tool.feature == "code" and not profile.code):
        return False
    if tool.server:
        return has_server(profile, tool.server)
    return any(fnmatchcase(tool.name, pattern) for pattern in profile.tools)
