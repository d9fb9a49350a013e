"""The four agents with a stored login that has expired, and their makers' servers on loopback.

The agents keep the makers' own addresses. A proxy in `https_proxy` leads them all to the scripted model.
"""

import json
import ssl
import subprocess
from types import SimpleNamespace

from real_agents.model import as_json
from support import need, write_files

HOSTS = (
    "api.anthropic.com",
    "platform.claude.com",
    "auth.openai.com",
    "chatgpt.com",
    "oauth2.googleapis.com",
    "cloudcode-pa.googleapis.com",
    "api.githubcopilot.com",
)
TOKEN_PATHS = ("/v1/oauth/token", "/oauth/token", "/token")


def certify(folder):
    """The makers' TLS, and the file of its authority. Codex takes no authority for a server."""
    need("openssl")
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    names = ",".join(f"DNS:{host}" for host in HOSTS)
    for options in (
        "-subj /CN=authority -keyout authority.key -out authority.pem",
        "-subj /CN=makers -keyout makers.pem -out makers.pem -CA authority.pem -CAkey authority.key "
        f"-addext basicConstraints=CA:FALSE -addext subjectAltName={names}",
    ):
        subprocess.run(f"{new} {options}".split(), cwd=folder, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "makers.pem")
    return tls, folder / "authority.pem"


def log_in(agent, issuer):
    """Takes the place of the agent's key. Gives the login's file."""
    del agent.variables[agent.key_variable]
    agent.model.routes |= dict.fromkeys(TOKEN_PATHS, issuer.respond)
    name, login = _LOGINS[agent.name](agent, issuer)
    write_files(agent.home, {name: json.dumps(login)})
    return agent.home / name


def _claude(agent, issuer):
    del agent.variables["ANTHROPIC_BASE_URL"]
    issuer.scope = "user:inference user:profile"
    login = {"accessToken": issuer.access, "refreshToken": issuer.refresh, "expiresAt": issuer.expiry * 1000}
    return ".claude/.credentials.json", {"claudeAiOauth": login | {"scopes": issuer.scope.split()}}


def _codex(agent, issuer):
    settings = "model = 'gpt-5.5'\n[features]\nplugins = false\nenable_request_compression = false\n"
    write_files(agent.home, {".codex/config.toml": settings})
    account = {"id": "acme", "workspace_backend_origin": "https://chatgpt.com"}
    accounts = {"accounts": [account | {"account_routing_override": "NO_CONSTRAINT"}]}
    agent.model.routes["/backend-api/wham/accounts/check"] = lambda request: as_json(accounts)
    # On this status it gives up the WebSocket at once.
    agent.model.routes["/backend-api/codex/responses"] = lambda request: (
        as_json({}, 426) if request.command == "GET" else agent.model._reply(request)
    )
    tokens = {"id_token": issuer.id, "access_token": issuer.access, "refresh_token": issuer.refresh}
    login = {"auth_mode": "chatgpt", "OPENAI_API_KEY": None, "last_refresh": "2020-01-01T00:00:00Z"}
    return ".codex/auth.json", login | {"tokens": tokens | {"account_id": "acme"}}


def _gemini(agent, issuer):
    def generate(request):
        """Code Assist puts Gemini's requests and replies in envelopes."""
        inner = json.dumps(json.loads(request.body)["request"])
        status, headers, body = agent.model._reply(SimpleNamespace(path=request.path, body=inner))
        if body.startswith(b"data: "):
            return status, headers, b'data: {"response": %b}\n\n' % body.removeprefix(b"data: ").strip()
        return status, headers, b'{"response": %b}' % body

    del agent.variables["GOOGLE_GEMINI_BASE_URL"]
    settings = agent.home / ".gemini/settings.json"
    settings.write_text(settings.read_text().replace("gemini-api-key", "oauth-personal"))
    account = {"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "acme"}
    agent.model.routes |= {
        "/tokeninfo": lambda request: as_json({"expires_in": 3000, "scope": "openid"}),
        "/v1internal:loadCodeAssist": lambda request: as_json(account),
        "/v1internal:generateContent": generate,
        "/v1internal:streamGenerateContent": generate,
    }
    tokens = {"id_token": issuer.id, "access_token": issuer.access, "refresh_token": issuer.refresh}
    return ".gemini/oauth_creds.json", tokens | {"expiry_date": issuer.expiry * 1000, "scope": "openid"}


def _opencode(agent, issuer):
    def respond(request):
        status, headers, body = agent.model._reply(request)
        events = [json.loads(line[6:]) for line in body.splitlines() if line.startswith(b"data: ")]
        return status, headers, "".join(f"data: {json.dumps(each)}\n\n" for each in _in_full(events)).encode()

    agent.model.routes["/backend-api/codex/responses"] = respond
    agent.options = (*agent.options, "--model=openai/gpt-5.5")
    login = {"access": issuer.access, "refresh": issuer.refresh, "expires": issuer.expiry * 1000}
    return ".local/share/opencode/auth.json", {"openai": {"type": "oauth", "accountId": "acme"} | login}


def _in_full(events):
    """Unlike Codex, opencode wants each item announced, and its text as a delta."""
    for event in events:
        if item := event.get("item"):
            item |= {"id": f"item_{event['output_index']}", "status": "completed"}
            yield event | {"type": "response.output_item.added"}
            for part in item.get("content", ()):
                yield {"type": "response.output_text.delta", "item_id": item["id"], "delta": part["text"]}
        yield event


_LOGINS = {"claude": _claude, "codex": _codex, "gemini": _gemini, "opencode": _opencode}
