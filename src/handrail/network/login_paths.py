"""Which requests a lent login keeps from their server. Nothing here does I/O."""

import posixpath
import re
from collections.abc import Iterable
from urllib.parse import unquote, urlsplit

import h11

from handrail.core.effects import Connect
from handrail.core.errors import Invalid
from handrail.policy.patterns.hosts import parse_host_pattern
from handrail.secrets.lent import LentLogin

LOG_IN_OUTSIDE = "To log in or out, run the agent without wrap."


class RefreshAsked(Exception):
    """Ends a conversation, with the request's body still to be read from `http`."""

    def __init__(self, request: h11.Request, http: h11.Connection, logins: list[LentLogin]) -> None:
        self.request, self.http, self.logins = request, http, logins


def screen(logins: Iterable[LentLogin], wanted: Connect, request: h11.Request, http: h11.Connection) -> None:
    """Raises `RefreshAsked` or `Invalid` for a request that must not be passed on."""
    target = request.target.decode("latin-1")
    path = _comparable(target)
    at_server = [each for each in logins if _is_refresh_server(each, wanted)]
    if asked := [each for each in at_server if _comparable(urlsplit(each.settings.refresh_url).path) == path]:
        raise RefreshAsked(request, http, asked)
    for login in logins:
        settings = login.settings
        if _covers(login.hosts, wanted):
            is_open = path not in map(_comparable, settings.closed_paths)
        elif login not in at_server:
            continue
        elif settings.open_paths:
            is_open = target.partition("?")[0] in settings.open_paths  # Another might revoke the token.
        else:
            is_open = request.method in (b"GET", b"HEAD")  # Another might give out a new login.
        if not is_open:
            raise Invalid(f"That request could make a new login or key, or end one. {LOG_IN_OUTSIDE}")


def _is_refresh_server(login: LentLogin, wanted: Connect) -> bool:
    server = login.settings.refresh_server
    return server is not None and _covers([server.address], wanted)


def _covers(hosts: Iterable[str], wanted: Connect) -> bool:
    return any(parse_host_pattern(host).covers(wanted) for host in hosts)


def _comparable(target: str) -> str:
    """One form for the spellings that a server may take for the same path."""
    path = re.sub(r"\A\w+://[^/]*|[?#].*", "", target)
    path = re.sub(r";[^/]*", "", unquote(path)).replace("\\", "/")
    return posixpath.normpath("/" + path.lstrip("/")).lower()
