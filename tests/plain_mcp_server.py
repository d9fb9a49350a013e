"""An MCP server of the handshake era that needs no SDK, so it starts at once and can misbehave.

Flags: --wait-for FILE holds up its start, --tools JSON adds tools, and any other word is only a marker.
"""

import json
import os
import subprocess
import sys
import time

TOOLS = ["echo", "reply", "describe", "die", "hang", "cancelled", "grow", "count", "run", "daemon", "refuse"]
PAGE = 4


def flag(name):
    return sys.argv[sys.argv.index(name) + 1] if name in sys.argv else None


def text(value):
    return {"content": [{"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}]}


class Plain:
    def __init__(self, send):
        self.send = send
        self.cancelled = []
        self.tools = [self.tool(name) for name in TOOLS] + json.loads(flag("--tools") or "[]")

    def tool(self, name):
        hints = {"readOnlyHint": True, "destructiveHint": False}
        return {
            "name": name,
            "description": f"Does {name}.",
            "inputSchema": {"type": "object"},
            "annotations": hints,
        }

    def handle(self, message):
        method, params = message.get("method"), message.get("params") or {}
        if method == "notifications/cancelled":
            self.cancelled.append(params["requestId"])
        if "id" not in message:
            return
        try:
            if (result := self.answer(method, params)) is not None:
                self.send({"jsonrpc": "2.0", "id": message["id"], "result": result})
        except LookupError as error:
            self.send(
                {"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32601, "message": str(error)}}
            )

    def notify(self, method, **params):
        self.send({"jsonrpc": "2.0", "method": f"notifications/{method}", "params": params})

    def answer(self, method, params):
        start = int(params.get("cursor", 0))
        more = {"nextCursor": str(start + PAGE)} if start + PAGE < len(self.tools) else {}
        if method == "tools/call":
            return getattr(self, f"do_{params['name']}", self.do_echo)(params.get("arguments") or {}, params)
        greeting = f"Greet {params.get('arguments', {}).get('who')}."
        return {
            "initialize": {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {"listChanged": True}, "prompts": {}, "resources": {}},
                "serverInfo": {"name": "plain", "version": "1"},
                "instructions": "Echo before you count.",
            },
            "tools/list": {"tools": self.tools[start : start + PAGE], **more},
            "prompts/list": {
                "prompts": [{"name": "greet", "arguments": [{"name": "who", "required": True}]}]
            },
            "prompts/get": {"messages": [{"role": "user", "content": {"type": "text", "text": greeting}}]},
            "resources/list": {"resources": [{"uri": "note://first", "name": "first note"}]},
            "resources/read": {"contents": [{"uri": params.get("uri"), "text": "Buy milk."}]},
        }[method]

    def do_echo(self, arguments, params):
        return text({"tool": params["name"], **arguments})

    def do_reply(self, arguments, params):
        return json.loads(arguments["json"])

    def do_describe(self, arguments, params):
        return text({"pid": os.getpid(), "cwd": os.getcwd(), "argv": sys.argv[1:], "env": dict(os.environ)})

    def do_die(self, arguments, params):
        print("last words", os.environ.get("API_TOKEN", ""), file=sys.stderr, flush=True)
        os._exit(3)

    def do_hang(self, arguments, params):
        self.notify("progress", progressToken=params["_meta"]["progressToken"], progress=0, message="hanging")

    def do_cancelled(self, arguments, params):
        return text(len(self.cancelled))

    def do_grow(self, arguments, params):
        self.tools = [self.tool("grown"), *self.tools[1:]]
        if not arguments.get("silently"):
            self.notify("tools/list_changed")
        return text("grew")

    def do_count(self, arguments, params):
        for step in (1, 2):
            self.notify("progress", progressToken=params["_meta"]["progressToken"], progress=step, total=2)
        return text("counted")

    def do_run(self, arguments, params):
        return text(subprocess.getoutput(arguments["command"]))

    def do_daemon(self, arguments, params):
        subprocess.Popen(
            [sys.executable, "-c", "import time; time.sleep(100)", *sys.argv], start_new_session=True
        )
        return text("started")

    def do_refuse(self, arguments, params):
        raise LookupError(f"no such thing as {os.environ.get('API_TOKEN')}")


if __name__ == "__main__":
    print("A banner, which is not JSON", flush=True)
    print("warming up", file=sys.stderr, flush=True)
    while flag("--wait-for") and not os.path.exists(flag("--wait-for")):
        time.sleep(0.02)
    server = Plain(lambda message: print(json.dumps(message), flush=True))
    for line in sys.stdin:
        server.handle(json.loads(line))
