"""Shows what `handrail exec --preview` would change, and asks whether it should."""

from handrail.cli.colours import diff_for_terminal
from handrail.core.changes import ChangeSet, PutFrom, Remove
from handrail.core.errors import Failed
from handrail.core.result import Result
from handrail.core.wording import count, listed, on_one_line, visible
from handrail.files.disk import signature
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


async def wanted(changes: ChangeSet, code: int, yes: bool, client: Client) -> bool:
    if code:
        client.tell(f"The command exited with code {code}.")
    if yes and not code:
        return True
    if yes or not client.can_answer:
        client.tell("Nothing was changed." + ("" if yes else " Add --yes to apply it without a terminal."))
        return False
    # The committer compares a file with the text that was shown, and a large one has none.
    shown = {
        each.target: signature(each.target.real) for each in changes if isinstance(each, PutFrom | Remove)
    }
    answer = await client.ask(f"Apply {count(len(changes), 'change')}? [y/N] ")
    if answer.strip().lower() not in ("y", "yes"):
        return False
    if newer := [target.shown for target, before in shown.items() if signature(target.real) != before]:
        raise Failed(f"Nothing was applied: {listed(newer)} changed since the preview. Run it again.")
    return True
