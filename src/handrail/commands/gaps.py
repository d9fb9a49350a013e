"""Says what the boundary does not enforce in this workspace."""

from handrail.core.paths import shown_from
from handrail.core.ports.sandbox import Backend
from handrail.core.wording import listed, visible


def gaps(
    backend: Backend, workspace: str, unmasked: list[str], committed: list[str], too_large: list[str]
) -> list[str]:
    def shown(paths: list[str]) -> str:
        return visible(listed([shown_from(workspace, path) for path in paths], 5))

    found = list(backend.unenforced)
    if unmasked and backend.confines:
        found.append(
            f"The `{backend.name}` sandbox cannot mask {shown(unmasked)}, so commands ask first. "
            "Use a backend that can, or set sandbox.accept_weaker."
        )
    if committed:
        found.append(
            f"Git holds a copy of {shown(committed)}, which git does not print but a program can dig out. "
            "Remove it from the repository and its history."
        )
    if too_large:
        found.append(
            f"There are too many folders in {shown(too_large)} to search them all for files to mask. "
            "Allow a narrower folder."
        )
    return found
