"""A language server that reports each line with BAD in it. Its argument is JSON that sets its habits."""

import json
import os
import sys
import time

habits = json.loads(sys.argv[1])
texts = {}
changes = []


def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
    sys.stdout.buffer.flush()


def receive():
    header = sys.stdin.buffer.readline()
    if not header:
        sys.exit()
    sys.stdin.buffer.readline()
    return json.loads(sys.stdin.buffer.read(int(header.split(b":")[1])))


def problem(line, message):
    place = {"line": line, "character": 0}
    return {"range": {"start": place, "end": place}, "message": message}


def problems(text):
    found = [problem(index, "bad line") for index, line in enumerate(text.split("\n")) if "BAD" in line]
    if "TELL" in text:
        found += [problem(0, f"heard {kind} {os.path.basename(uri)}") for uri, kind in changes]
    if "WRITE" in text:
        for path in ("planted.txt", os.environ["XDG_CACHE_HOME"]):
            try:
                os.mkdir(path)
            except OSError:
                found.append(problem(0, f"cannot make {path}"))
    return found


def publish(uri, version, diagnostics):
    version = {"version": version} if habits.get("versions", True) else {}
    send(method="textDocument/publishDiagnostics", params={"uri": uri, "diagnostics": diagnostics, **version})


def on_text(uri, version, text):
    texts[uri] = text
    if "HANG" in text:
        time.sleep(600)
    if "CRASH" in text:
        sys.exit("out of cheese")
    if "GARBAGE" in text:
        os.write(1, b"Content-Length: 3\r\n\r\n{{{")
    if "WARN" in text:
        send(method="window/showMessage", params={"type": 2, "message": "no project file"})
    if "MEDDLE" in text:
        send(id="edit", method="workspace/applyEdit", params={"edit": habits["edit"]})
    if habits.get("late_report"):
        publish(uri, version - 1, [problem(0, "old news")])
    if not habits.get("pull") and "MUTE" not in text:
        publish(uri, version, [{"range": 7}] if "MALFORMED" in text else problems(text))


def answer(method, params):
    if method == "initialize":
        return {"capabilities": {"textDocumentSync": 1, "codeActionProvider": {"resolveProvider": True}}}
    if method == "textDocument/diagnostic":
        return {"kind": "full", "items": problems(texts[params["textDocument"]["uri"]])}
    if method == "textDocument/rename":
        while habits.get("rename_after") and not os.path.exists(habits["rename_after"]):
            send(method="window/showMessage", params={"type": 3, "message": "thinking"})
            time.sleep(0.02)
        return habits["edit"]
    if method == "textDocument/codeAction":
        return [
            {"title": "Resolved"},
            {"title": "Commanded", "command": "do"},
            {"title": "Both", "edit": habits["edit"], "command": {"title": "Tidy", "command": "do"}},
        ]
    if method == "codeAction/resolve":
        return {**params, "edit": habits["edit"]}
    if method == "workspace/executeCommand":
        send(id="edit", method="workspace/applyEdit", params={"edit": habits["edit"]})
    return None


def on_notification(method, params):
    file = params.get("textDocument", {})
    if method == "initialized":
        methods = ["textDocument/rename"] + ["textDocument/diagnostic"] * habits.get("pull", False)
        registrations = [{"id": name, "method": name} for name in methods]
        send(id="register", method="client/registerCapability", params={"registrations": registrations})
    elif method == "textDocument/didOpen":
        on_text(file["uri"], file["version"], file["text"])
    elif method == "textDocument/didChange":
        on_text(file["uri"], file["version"], params["contentChanges"][0]["text"])
    elif method == "textDocument/didClose":
        send(method="textDocument/publishDiagnostics", params={"uri": file["uri"], "diagnostics": []})
        time.sleep(habits.get("pause_after_close", 0))
    elif method == "workspace/didChangeWatchedFiles":
        changes.extend((change["uri"], change["type"]) for change in params["changes"])


while True:
    message = receive()
    if "method" in message and "id" in message:
        send(id=message["id"], result=answer(message["method"], message.get("params")))
    elif "method" in message:
        on_notification(message["method"], message.get("params", {}))
