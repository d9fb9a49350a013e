"""Where an agent stores its login, and how that is refreshed. It is `login` in a recipe's provider."""

from dataclasses import dataclass
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import model_validator

from handrail.core.addresses import is_loopback, parse_authority
from handrail.core.effects import Connect
from handrail.core.errors import Invalid
from handrail.core.setting_types import Table, Text, empty_table


@dataclass(frozen=True)
class LoginSettings:
    """A place is a dotted pattern in the file, such as `tokens.access_token`. Its first match counts."""

    file: Text
    """Its path under the home."""
    access_token: Text
    """The place of the token that the provider's hosts get."""
    refresh_token: Text = ""
    id_token: Text = ""
    """The agent may read its claims. No host gets it."""
    scopes: Text = ""
    """The place of a list, or of words in one text."""
    expiry: Text = ""
    """The place of the time at which the access token ends. Without one, a JWT's own claim counts."""
    refresh_expiry: Text = ""
    """Likewise, for the refresh token."""
    expiry_unit: Literal["ms", "s"] = "ms"
    refreshed_at: Text = ""
    """The place of the time of the last refresh, in ISO 8601."""
    refresh_url: Text = ""
    refresh_body: Literal["form", "json"] = "form"
    refresh_fields: Table[Text] = empty_table()
    """Sent beside the grant and the token, as `client_id` is."""
    agent_fields: tuple[Text, ...] = ()
    """Fields that are copied from the agent's request. Any command can choose their values."""
    open_paths: tuple[Text, ...] = ()
    """Paths at the refresh host that get the access token."""
    closed_paths: tuple[Text, ...] = ()
    """Paths at the provider's hosts that are refused, such as one that trades the login for a key."""
    lock_file: Text = ""
    """The name of a file beside the login, on which the agent holds `flock` while it writes."""
    lock_folder: Text = ""
    """The name of a folder that the agent makes beside the login, and keeps touching, while it refreshes."""

    @property
    def refresh_server(self) -> Connect | None:
        url = urlsplit(self.refresh_url)
        return parse_authority(url.netloc, 443 if url.scheme == "https" else 80) if self.refresh_url else None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not self.file or self.file.startswith(("/", "~")) or ".." in self.file.split("/"):
            raise ValueError('needs a `file` that is a path under the home, such as ".agent/auth.json".')
        if bool(self.refresh_token) != bool(self.refresh_url):
            raise ValueError("needs both `refresh_token` and `refresh_url`, or neither.")
        if self.refresh_url and not self._has_safe_url():
            raise ValueError("needs a `refresh_url` that starts with https://, or http:// on this machine.")
        if "/" in self.lock_file + self.lock_folder:
            raise ValueError("takes only a name as `lock_file` or `lock_folder`: each is beside the login.")
        if not {"grant_type", "refresh_token", "client_id", "scope"}.isdisjoint(self.agent_fields):
            raise ValueError("has `agent_fields` that could spoil the login. Put them in `refresh_fields`.")
        return self

    def _has_safe_url(self) -> bool:
        try:
            scheme, server = urlsplit(self.refresh_url).scheme, self.refresh_server
        except (Invalid, ValueError):
            return False
        return server is not None and (scheme == "https" or (scheme == "http" and is_loopback(server.host)))
