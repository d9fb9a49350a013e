"""Keeps secrets out of a result, and keeps what was shown in their place from being written over them."""

from collections.abc import Iterator

from handrail.core.changes import ChangeSet, Copy, Move, Put, PutFrom
from handrail.core.errors import Failed
from handrail.core.result import Result
from handrail.core.wording import listed
from handrail.files.disk import read_small, real_path
from handrail.pipeline.call import Call
from handrail.secrets.masking import MASK, Masker
from handrail.secrets.settings_files import StandInFile


def masked_result(result: Result, masker: Masker) -> Result:
    if not masker.knows_any:
        return result
    return Result(masker.hide(result.text), masker.hide_within(result.data), result.status, result.images)


def check_real_values_stay(call: Call, changes: ChangeSet) -> None:
    """Raises `Failed` for a change that puts a mask or a stand-in where a secret is."""
    stand_ins = _stand_in_files(call)
    for change in changes:
        shown = change.target.shown
        if isinstance(change, Put) and _adds_mask(change):
            _check_added_mask(call, change)
        file = stand_ins.get(change.target.path)
        if file and (keys := _gained(file, read_small(change.target.real), _content_of(change))):
            raise Failed(f"Nothing was changed: {_would_replace(keys, shown)} Edit only the lines to change.")


class RealValues:
    """Those of the files that an approved command may write, as they are before it runs."""

    def __init__(self, call: Call) -> None:
        opened = call.confinement.widen.write if call.confinement.widen else ()
        files = _stand_in_files(call) if opened else {}
        self._before = [
            (call.agent.view.resolve(path), files[path], read_small(path)) for path in opened if path in files
        ]

    def to_put_back(self) -> Iterator[tuple[Put, str]]:
        """Each with a note. An earlier command may have kept a copy of the stand-in."""
        for target, file, before in self._before:
            now = read_small(target.real)
            if before is not None and (keys := _gained(file, before, now)):
                yield Put(target, before, now), f"{target.shown} is put back: {_would_replace(keys, 'it')}"


def _stand_in_files(call: Call) -> dict[str, StandInFile]:
    return {real_path(path): file for path, file in call.session.secrets.stand_ins.items()}


def _adds_mask(put: Put) -> bool:
    mask = MASK.encode()
    return mask in put.content and put.content.count(mask) > (put.before or b"").count(mask)


def _check_added_mask(call: Call, put: Put) -> None:
    shown = put.target.shown
    if _loses_secret(put, call.masker):
        raise Failed(
            f"Nothing was changed: {shown} holds a secret, which is shown as {MASK} and would be lost. "
            "Edit the text around it, and leave it out of old_string and new_string."
        )
    if call.variant and call.agent.was_given_masked_bytes:
        raise Failed(
            f"Nothing was changed: {shown} would get the text {MASK} in place of a secret that was read. "
            "Copy or change the file with a command, such as cp or sed."
        )
    if call.masker.knows_any:
        call.notes.append(f"{shown} now holds the text {MASK} itself, and not a secret that was shown so.")


def _loses_secret(put: Put, masker: Masker) -> bool:
    if put.before is None:
        return False
    before, after = (content.decode(errors="replace") for content in (put.before, put.content))
    return _masks_in(before, masker) > _masks_in(after, masker)


def _masks_in(text: str, masker: Masker) -> int:
    return masker.hide_in_output(text).count(MASK) - text.count(MASK)


def _content_of(change: object) -> bytes | None:
    if isinstance(change, Move | Copy):
        return read_small(change.source.real)
    if isinstance(change, PutFrom):
        return read_small(change.staged)
    return change.content if isinstance(change, Put) else None


def _gained(file: StandInFile, before: bytes | None, after: bytes | None) -> list[str]:
    """The keys whose stand-ins are new in the file."""
    telling = {key: value.encode() for key, value in file.replaced.items() if len(value) > len("{}")}
    return [key for key, value in telling.items() if value in (after or b"") and value not in (before or b"")]


def _would_replace(keys: list[str], shown: str) -> str:
    return f"stand-ins would replace the real values of {listed(keys)} in {shown}."
