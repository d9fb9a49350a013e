"""What `wrap` tells the user when the agent has ended."""

from collections.abc import Collection, Iterator, Sequence

from handrail.core.outline import is_in_cache
from handrail.core.wording import count
from handrail.pipeline.steps import changed_paths

MOST_REMARKS = 12


def summary(
    program: str, changed: Sequence[str], steps: Sequence[int], remarks: Collection[str], flags: str
) -> Iterator[str]:
    """`flags` are what another command needs to find this workspace."""
    yield from list(remarks)[:MOST_REMARKS]
    if (more := len(remarks) - MOST_REMARKS) > 0:
        yield f"And {more:,} more. `handrail audit{flags} --status denied` lists what was denied."
    if not steps:
        yield f"{program} changed no file."
        return
    names = [name for name in changed if not is_in_cache(name)] or list(changed)
    yield f"{program} changed {changed_paths(names)}, in {count(len(steps), 'step')}."
    whole = f"`handrail undo{flags} --to {min(steps) - 1}`"
    if len(steps) == 1:
        yield f"`handrail undo{flags}` takes that back, and `handrail history{flags} {steps[0]}` shows it."
    else:
        yield (
            f"`handrail history{flags}` lists them. `handrail undo{flags}` takes back the last call, "
            f"`handrail undo{flags} STEP` any other, and {whole} the whole run."
        )
