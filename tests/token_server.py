"""A maker's token server, scripted, and a login file to go with it. Every token here is made up."""

import json
import time
from base64 import urlsafe_b64encode
from hashlib import sha256
from urllib.parse import parse_qsl

from handrail.core.logins import LoginSettings
from handrail.secrets.lent import Answer
from handrail.wrapping.logins import lend_login

MARK = "REAL"
"""Starts the secret part of each real token."""
CLAIMS = {"https://api.openai.com/auth": {"chatgpt_account_id": "acme", "chatgpt_plan_type": "plus"}}
LAYOUT = {
    "file": ".agent/auth.json",
    "access_token": "tokens.access",
    "refresh_token": "tokens.refresh",
    "id_token": "tokens.id",
    "scopes": "scopes",
    "expiry": "expires",
    "refreshed_at": "refreshed",
    "refresh_url": "https://site.test/oauth/token",
    "refresh_fields": {"client_id": "ours"},
}


def encoded(value):
    return urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")


class Issuer:
    """Gives out tokens. A refresh token works once, unless it is not one that `rotates`."""

    scope = "a b"

    def __init__(self, jwts=True, rotates=True):
        self.jwts, self.rotates, self.asked, self.count = jwts, rotates, [], 0
        self.issue(life=-100)

    def issue(self, life=3600):
        self.count += 1
        self.expiry = int(time.time()) + life
        claims = f"{encoded({'alg': 'RS256'})}.{encoded(CLAIMS | {'exp': self.expiry, 'n': self.count})}."
        self.access, self.id = claims * self.jwts + self._secret("access"), claims + self._secret("id")
        fields = {"access_token": self.access, "id_token": self.id, "expires_in": life, "scope": self.scope}
        if self.rotates or self.count == 1:
            self.refresh = fields["refresh_token"] = self._secret("refresh")
        return fields

    def post(self, fields):
        self.asked.append(dict(fields))
        if fields.get("refresh_token") != self.refresh:
            return Answer(400, {"error": "invalid_grant", "error_description": f"Not {fields}"})
        return Answer(200, self.issue())

    def respond(self, request):
        text = request.body.decode()
        is_json = request.headers["Content-Type"] == "application/json"
        status, fields = self.post(json.loads(text) if is_json else dict(parse_qsl(text)))
        return status, {"Content-Type": "application/json"}, json.dumps(fields).encode()

    def store(self, path):
        """As the agent would, with the tokens that are good now."""
        tokens = {"access": self.access, "refresh": self.refresh, "id": self.id, "account": "acme"}
        rest = {"expires": self.expiry * 1000, "refreshed": "2020-01-01T00:00:00Z", "scopes": ["a", "b"]}
        path.write_text(json.dumps({"tokens": tokens, **rest, "theme": "grün"}))
        return path

    def _secret(self, kind):
        return MARK + sha256(f"{kind}{self.count}".encode()).hexdigest()[: 40 + self.count % 9]


def lend(path, lent, hosts=("model.test",), **changes):
    """Gives the table that the agent would find."""
    table = json.loads(path.read_text())
    assert lend_login(LoginSettings(**LAYOUT | changes), str(path), table, hosts, lent)
    return table
