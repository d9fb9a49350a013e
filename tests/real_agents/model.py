"""A model on loopback that follows a script, for whichever agent calls it."""

import json
from urllib.parse import parse_qs, urlsplit

from loopback import Site
from real_agents.wire import APIS, Call

DONE = "The script has ended."
_KEY_HEADERS = ("Authorization", "X-Api-Key", "X-Goog-Api-Key")


class Script:
    """A turn is a shell line, a (tool, arguments) pair, or a list of those to call at once."""

    def __init__(self, name, turns, shell_call):
        self.turns, self.answered = [], {}
        for number, turn in enumerate(turns):
            calls = turn if isinstance(turn, list) else [turn]
            pairs = [shell_call(call) if isinstance(call, str) else call for call in calls]
            self.turns.append([Call(f"call_{name}_{number}_{at}", *pair) for at, pair in enumerate(pairs)])

    @property
    def results(self):
        """What the model was told of each call so far, in the order of the script."""
        return [self.answered[call.id] for turn in self.turns for call in turn if call.id in self.answered]

    def reply(self, results):
        """The request alone says how far the script is, so one that is sent again gets the same reply."""
        self.answered = results | self.answered
        return next((turn for turn in self.turns if turn[0].id not in results), DONE)


class Model(Site):
    """Plays `turns`, and then says `DONE`.

    `subagents` maps a marker to the turns for a conversation whose prompt holds that marker. `routes` maps a
    path to a function that takes the request and gives (status, headers, body). `tls` is a server's
    `ssl.SSLContext`. As on any `Site`, `seen` lists every request with its path, headers and raw body.
    """

    def __init__(self, turns, shell_call, *, subagents=None, routes=None, tls=None):
        self.script = Script("main", turns, shell_call)
        self.subagents = {
            marker: Script(f"sub{number}", its_turns, shell_call)
            for number, (marker, its_turns) in enumerate((subagents or {}).items())
        }
        self.routes, self.tls = dict(routes or {}), tls
        self.bodies = []  # Of the requests for a reply, parsed.
        self.tools = set()  # The name of each that the agent has offered.
        self.credentials = set()  # From any request, without "Bearer".
        super().__init__(self._answer)
        if tls:
            self.url = f"https://{self.address}"

    @property
    def results(self):
        return self.script.results

    def get_request(self):
        connection, address = super().get_request()
        if self.tls:
            # The handshake is left to the connection's own thread, so a silent client holds up no other.
            connection = self.tls.wrap_socket(connection, server_side=True, do_handshake_on_connect=False)
        return connection, address

    def _answer(self, request):
        url = urlsplit(request.path)
        sent = [value for name in _KEY_HEADERS for value in request.headers.get_all(name, ())]
        self.credentials.update(value.removeprefix("Bearer ") for value in sent)
        self.credentials.update(parse_qs(url.query).get("key", ()))
        status, headers, body = self.routes.get(url.path, self._reply)(request)
        # The site closes each connection. Left unsaid, a client may reuse one and lose a try.
        return status, {"Connection": "close", **headers}, body

    def _reply(self, request):
        path = urlsplit(request.path).path
        api = next((api for ending, api in APIS.items() if path.endswith(ending)), None)
        if not api or not request.body:
            return as_json({"error": {"message": f"The script has nothing for {path}."}}, 404)
        body = json.loads(request.body)
        self.bodies.append(body)
        prompts, tools, results = api.read(body)
        self.tools.update(tools)
        script = next((each for marker, each in self.subagents.items() if marker in prompts), self.script)
        # With no tools on offer, the agent wants something on the side, such as a title.
        reply = script.reply(results) if tools else "A title"
        written = api.write(reply, streamed=body.get("stream") or ":stream" in path)
        return as_json(written) if isinstance(written, dict) else _as_stream(written)


def as_json(value, status=200):
    return status, {"Content-Type": "application/json"}, json.dumps(value).encode()


def _as_stream(events):
    lines = []
    for event in events:
        if "type" in event:
            lines.append(f"event: {event['type']}\n")
        lines.append(f"data: {json.dumps(event)}\n\n")
    return 200, {"Content-Type": "text/event-stream"}, "".join(lines).encode()
