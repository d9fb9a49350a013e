"""Shows what `handrail exec --preview` would change, and asks whether it should."""

from handrail.cli.colours import diff_for_terminal
from handrail.core.result import Result
from handrail.core.wording import count, listed, on_one_line, visible
from handrail.service.client import Client


def show_preview(result: Result, client: Client) -> int:
    """Gives the number of changes that can be applied."""
    seen = result.data
    if diff := seen["diff"]:
        client.print(diff_for_terminal(diff) if client.shows_output else visible(diff), stream=1)
    for line in seen["outline"]:
        client.print("  " + on_one_line(line) + "\n")
    if seen["left_out"]:
        client.tell(f"Not applied, being protected or denied: {listed(seen['left_out'])}.")
    if not seen["applicable"]:
        client.tell("There is nothing to apply.")
    return int(seen["applicable"])


async def wanted(changes: int, code: int, yes: bool, client: Client) -> bool:
    if code:
        client.tell(f"The command exited with code {code}.")
    if yes and not code:
        return True
    if yes or not client.can_answer:
        client.tell("Nothing was changed." + ("" if yes else " Add --yes to apply it without a terminal."))
        return False
    return (await client.ask(f"Apply {count(changes, 'change')}? [y/N] ")).strip().lower() in ("y", "yes")
