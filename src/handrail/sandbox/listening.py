"""What a spawner's listener is told."""

import os
from collections.abc import Sequence
from dataclasses import replace
from fcntl import F_GETFL, fcntl

from handrail.core.ports.sandbox import Masks
from handrail.sandbox.backends.base import Grant, Rules
from handrail.sandbox.layout import Layout, Mask

_REOPEN = {os.O_RDONLY: "read", os.O_WRONLY: "append", os.O_RDWR: "use"}


def listener_task(layout: Layout, rules: Rules, masks: Masks) -> dict[str, object]:
    logs, keeps_masks = layout.spec.logs, rules.listened_grants is not None
    own_mounts = [] if keeps_masks else layout.own_mounts()
    return {
        "logs": logs,
        "trees": layout.covered(mounts=not keeps_masks),
        "private": [layout.spec.private_tmp, layout.spec.private_home, *own_mounts],
        "stops_reads": "reads" in rules.stops,
        "lands_later": bool(layout.profile.temporary_folders),
        "masks": holes_of(layout, masks),
        "stand_ins": dict(masks.stand_ins),
        "protected": sorted(masks.protected),
        "is_widened": bool(layout.profile.write or layout.profile.write_all),
        "writable": [*layout.writable, "/dev/shm", "/dev/pts"] if keeps_masks else None,
        "abi": rules.abi,
        "grants": [*rules.grants, *([(logs, "write")] if logs else [])] if keeps_masks else None,
    }


def holes_of(layout: Layout, masks: Masks) -> dict[str, Mask]:
    """The logs are the one place that the listener reaches and its commands must not."""
    logs = layout.spec.logs
    return layout.masks(masks) | ({logs: ("hidden", ())} if logs else {})


def with_handed(rules: Rules, files: Sequence[int]) -> Rules:
    """Opening /dev/stdout opens the host's file or terminal anew, which Landlock judges by where it lies.

    The first descriptor that goes with the rules is the folder of terminals, and `files` follow it.
    """
    handed: list[Grant] = [(0, "use")]
    handed += [(at, _REOPEN[fcntl(fd, F_GETFL) & os.O_ACCMODE]) for at, fd in enumerate(files, 1)]
    listened = rules.listened_grants
    return replace(rules, grants=rules.grants + handed, listened_grants=listened and listened + handed)
