"""A tour of Handrail: real tool calls on a scratch project. It needs no model and no key."""

import asyncio
import os
import sys
import tempfile
import textwrap
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from rich.console import Console
from rich.text import Text

from handrail import HandrailError, Result, Toolbox

KEY = "a-secret-that-stays-hidden"
PROJECT = {
    "cart.py": '''\
def total(prices, discount_percent):
    """The sum of the prices, less the discount."""
    return sum(prices) * (1 - discount_percent / 10)
''',
    "test_cart.py": """\
from cart import total

found = total([30, 70], discount_percent=5)
assert found == 95, f"expected 95, got {found}"
print("1 test passed")
""",
    "setup.sh": "cat .env\necho planted > ../notes.txt\n",
    "pay.py": """\
import os, sys, urllib.request

key = os.environ["PAYMENT_KEY"]
print("The program holds", key)
headers = {"Authorization": f"Bearer {key}"}
request = urllib.request.Request(f"http://localhost:{sys.argv[1]}", headers=headers)
print(urllib.request.urlopen(request).read().decode())
""",
    ".env": f"PAYMENT_KEY={KEY}\n",
    ".gitignore": ".env\ndata/\n",
    "data/orders.csv": "order,total\n1,95\n",
}

console = Console(highlight=False)


class Bank(BaseHTTPRequestHandler):
    """A server outside the sandbox that wants the real key."""

    def do_GET(self) -> None:
        is_real = self.headers["Authorization"] == f"Bearer {KEY}"
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"The bank got the real key." if is_real else b"The bank got a wrong key.")

    def log_message(self, *ignored: object) -> None:
        pass


def chapter(title: str) -> None:
    console.print(f"\n[bold underline]{title}")


def show(action: str, result: Result) -> None:
    console.print(
        Text.assemble("\n", (action, "cyan"), "  ", (result.status, "green" if result.ok else "red"))
    )
    console.print(
        textwrap.indent(result.text.strip(), "    ").expandtabs(), style="dim", markup=False, soft_wrap=True
    )


async def tour(box: Toolbox, port: int) -> None:
    async def call(tool: str, **arguments: str) -> Result:
        result = await box.call(tool, arguments)
        show(f"{tool} {next(iter(arguments.values()))}", result)
        return result

    chapter("1. Find, fix and test a bug, with no prompt")
    await call("bash", command="python3 -B test_cart.py")
    await call("grep", pattern="discount_percent /")
    await call("read", path="cart.py")
    await call("edit", path="cart.py", old_string="/ 10)", new_string="/ 100)")
    await call("bash", command="python3 -B test_cart.py")

    chapter("2. The policy stops a call, and the kernel stops a script")
    await call("read", path=".env")
    await call("bash", command="git push")
    await call("bash", command="sh setup.sh")

    chapter("3. A program uses a secret that neither it nor the model sees")
    await call("bash", command=f"python3 pay.py {port}")

    chapter("4. Undo brings back what a command deleted, even a folder that git ignores")
    await call("bash", command="rm -r data")
    show("undo", await box.undo())
    await call("read", path="data/orders.csv")


async def main() -> None:
    with tempfile.TemporaryDirectory(prefix="handrail-tour-", dir="/var/tmp") as scratch:
        # The tour neither reads your config nor leaves anything in your state.
        os.environ.update(XDG_CONFIG_HOME=f"{scratch}/config", XDG_STATE_HOME=f"{scratch}/state")
        shop = Path(scratch, "shop")
        (shop / "data").mkdir(parents=True)
        for name, text in PROJECT.items():
            (shop / name).write_text(text)
        bank = HTTPServer(("127.0.0.1", 0), Bank)
        threading.Thread(target=bank.serve_forever, daemon=True).start()
        settings = {"secrets": {"PAYMENT_KEY": {"hosts": [f"localhost:{bank.server_port}"]}}}
        async with Toolbox(shop, mode="accept_edits", deny=["bash(git push *)"], settings=settings) as box:
            console.print(f"A scratch project, in the {(await box.describe())['sandbox']} sandbox.")
            await tour(box, bank.server_port)
    console.print("\nNext: [bold]scripts/run doctor[/] says what is enforced on this machine.")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except HandrailError as error:
        sys.exit(str(error))
