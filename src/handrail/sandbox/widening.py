"""The layout of a spawner that serves one command: an escalation, or a preview."""

import os
from collections.abc import Callable
from dataclasses import replace

from handrail.core.effects import Escalate
from handrail.core.paths import is_within, outermost, within_any
from handrail.core.ports.sandbox import Launch, Masks
from handrail.sandbox.backends.base import Driver
from handrail.sandbox.layout import Layout, Profile
from handrail.sandbox.temporary_folders import Placeholders, TemporaryFolders


def short_lived_layout(
    driver: Driver, launch: Launch, masks: Masks
) -> tuple[Layout, Callable[[], None] | None]:
    """The layout, and what to call when all of the command has ended."""
    widen = launch.confinement.widen or Escalate()
    if launch.overlay:
        _prepare_overlay(launch.overlay, driver.spec.workspace)
    if launch.overlay or launch.confinement.read_only:
        profile = Profile(not launch.overlay, launch.overlay, read=(*widen.read, *widen.write))
        return Layout(driver.spec, profile), None
    profile = Profile(read=widen.read, write=widen.write, write_all=widen.write_all)
    layout = Layout(driver.spec, profile)
    for folder in layout.own:
        # What does not exist cannot be masked, and the command could make it, with a config of its choosing.
        if (widen.write_all or within_any(folder, widen.write)) and not os.path.lexists(folder):
            os.makedirs(folder, 0o700)
    closed = [path for path, (kind, _) in layout.masks(masks).items() if kind != "pinned" and driver.mounts]
    missing = [path for path in widen.write if _needs_making(path, layout, closed)]
    files = [path for path in widen.write if driver.mounts and _is_lone_file(path, layout, driver, masks)]
    if not missing and not files:
        return layout, None
    if not driver.mounts:
        placeholders = Placeholders(outermost(missing))
        return Layout(driver.spec, profile), placeholders.land
    folders = TemporaryFolders(missing, files, driver.spec.scratch)
    profile = replace(profile, temporary_folders=folders.describe(masks.hidden))
    return Layout(driver.spec, profile), folders.land


def _is_lone_file(path: str, layout: Layout, driver: Driver, masks: Masks) -> bool:
    """Whether it would be a mount of its own, which can be neither replaced nor removed."""
    folder = os.path.dirname(path)
    spoken_for = (*layout.writable, *layout.own, *masks.hidden, *masks.read_only, "/tmp", "/dev")
    is_new = path in layout.opened_to_write and path not in driver.normal.writable
    return is_new and os.path.isfile(path) and folder != "/" and not within_any(folder, spoken_for)


def _needs_making(path: str, layout: Layout, closed: list[str]) -> bool:
    if os.path.lexists(path) or any(is_within(path, own) or is_within(own, path) for own in layout.own):
        return False
    if within_any(path, layout.writable):
        return within_any(path, closed)
    # A new name directly in /tmp means the private one.
    is_in_tmp = is_within(path, "/tmp") and not os.path.lexists("/".join(path.split("/")[:3]))
    return not is_in_tmp


def _prepare_overlay(folder: str, workspace: str) -> None:
    for name in ("upper", "work"):
        os.makedirs(f"{folder}/{name}", exist_ok=True)
    # The top of an overlay shows the upper folder's mode.
    os.chmod(f"{folder}/upper", os.stat(workspace).st_mode & 0o7777)
