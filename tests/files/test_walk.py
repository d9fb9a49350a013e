import errno
import os
import shutil
import sys

import pytest

from handrail.files.nofollow import ABSENT, LIST
from handrail.files.walk import entries_under, list_folder, pass_over, remove_tree, walk
from support import give_away, snapshot, write_files

FILES = {"top": "", "a/one": "", "a/deep/two": "", "b/three": ""}


def descriptors():
    return set(os.listdir("/dev/fd"))


def names(listings):
    return sorted(listing.prefix + entry.name for listing in listings for entry in listing.entries)


def nest(top, depth, name="level"):
    folder = os.open(top, LIST)
    for _ in range(depth):
        os.mkdir(name, dir_fd=folder)
        inner = os.open(name, LIST, dir_fd=folder)
        os.close(folder)
        folder = inner
    os.close(os.open("end", os.O_CREAT, dir_fd=folder))
    os.close(folder)


def test_every_entry_is_given_once_and_the_nearest_first(ws, outside):
    write_files(ws, FILES | {os.fsdecode(b"odd\xff\n/name"): ""})
    (ws / "a/out").symlink_to(outside)
    (ws / "a/loop").symlink_to(ws)
    os.mkfifo(ws / "b/pipe")
    found = entries_under(str(ws))
    assert sorted(found) == sorted(snapshot(ws))
    assert found == sorted(found, key=lambda path: path.count("/"))


def test_the_filter_keeps_the_walk_out_of_a_folder_but_the_folder_is_still_an_entry(ws):
    write_files(ws, FILES)
    assert names(walk(str(ws), lambda prefix: prefix != "a/")) == ["a", "b", "b/three", "top"]
    assert names(walk(str(ws), lambda prefix: False)) == []


def test_a_folder_is_listed_only_after_the_filter_has_seen_it(ws):
    def enter(prefix):
        (ws / prefix / "late").touch()
        return True

    (ws / "a").mkdir()
    assert names(walk(str(ws), enter)) == ["a", "a/late", "late"]


@pytest.mark.parametrize(("limit", "folders"), [(0, 0), (1, 1), (3, 1), (4, 2), (100, 4)])
def test_no_folder_is_listed_past_the_limit(ws, limit, folders):
    write_files(ws, FILES)
    assert len(list(walk(str(ws), limit=limit))) == folders


@pytest.mark.parametrize("swapped", ["a", "a/deep"])
@pytest.mark.parametrize("platform", [sys.platform, "another"])
def test_a_link_that_takes_the_place_of_a_folder_is_not_followed(ws, outside, monkeypatch, swapped, platform):
    def enter(prefix):
        if prefix == "a/deep/":
            shutil.rmtree(ws / swapped)
            (ws / swapped).symlink_to(outside)
        return True

    write_files(ws, FILES)
    write_files(outside, {"deep/private.txt": ""})
    errors = {}
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        found = names(walk(str(ws), enter, errors.__setitem__))
    assert found == ["a", "a/deep", "a/one", "b", "b/three", "top"]
    assert list(errors) == ["a/deep/"] and errors["a/deep/"].errno in ABSENT


def test_the_top_must_be_a_resolved_folder(ws, outside):
    (ws / "link").symlink_to(outside)
    os.mkfifo(ws / "pipe")
    for name in ("link", "pipe", "missing"):
        with pytest.raises(OSError) as raised:
            entries_under(str(ws / name))
        assert raised.value.errno in ABSENT
    for path in ("relative", f"{ws}/../outside"):
        with pytest.raises(ValueError, match="resolved"):
            entries_under(path)


def test_a_walk_from_a_descriptor_stays_with_its_folder(base, ws):
    write_files(ws, FILES)
    with list_folder(str(ws)) as held:
        ws.rename(base / "moved")
        assert names(walk("a", origin=held.descriptor)) == ["deep", "deep/two", "one"]
        for path in ("../moved", str(base)):
            with pytest.raises(ValueError, match="resolved"):
                names(walk(path, origin=held.descriptor))


def test_an_unreadable_folder_raises_or_is_passed_over(ordinary_user, ws):
    write_files(ws, FILES)
    (ws / "a").chmod(0)
    with pytest.raises(PermissionError):
        entries_under(str(ws))
    assert names(walk(str(ws), on_error=pass_over)) == ["a", "b", "b/three", "top"]


def test_a_file_that_goes_after_the_listing_has_no_status(ws):
    write_files(ws, {"stays": "1234", "goes": ""})
    with list_folder(str(ws)) as listing:
        (ws / "goes").unlink()
        assert {name: status.st_size for name, status in listing.statuses().items()} == {"stays": 4}


def test_one_descriptor_is_open_at_a_time_and_none_after_an_early_end(ws):
    write_files(ws, FILES)
    before = len(descriptors())
    assert {len(descriptors()) for _ in walk(str(ws))} == {before + 1}
    assert any(listing.prefix for listing in walk(str(ws)))
    assert len(descriptors()) == before


def test_a_tree_deeper_than_the_stack_and_the_longest_path_is_walked_and_removed(ws):
    depth = sys.getrecursionlimit() + 100
    nest(ws, depth)
    assert entries_under(str(ws))[-1] == "level/" * depth + "end"
    remove_tree(str(ws / "level"), strict=True)
    assert os.listdir(ws) == []


@pytest.mark.parametrize("name", ["a", "top", "link", "missing"])
@pytest.mark.parametrize("by_descriptor", [False, True])
def test_removal_takes_the_named_entry_and_nothing_that_a_link_leads_to(ws, outside, name, by_descriptor):
    write_files(ws, FILES)
    for link in ("link", "a/deep/link"):
        (ws / link).symlink_to(outside)
    staying = {path: entry for path, entry in snapshot(ws).items() if path.split("/")[0] != name}
    with list_folder(str(ws)) as held:
        remove_tree(*((name, held.descriptor) if by_descriptor else (str(ws / name),)), strict=True)
    assert snapshot(ws) == staying and os.listdir(outside) == ["private.txt"]


def test_the_way_to_what_is_removed_may_lead_through_a_link(base, ws):
    write_files(ws, FILES)
    (base / "alias").symlink_to(ws)
    remove_tree(str(base / "alias/a"))
    assert sorted(os.listdir(ws)) == ["b", "top"]


@pytest.mark.parametrize("ending", ["/", "/.", "/deep/.."])
def test_a_path_that_does_not_end_in_a_name_is_not_removed(ws, ending):
    write_files(ws, FILES)
    before = snapshot(ws)
    with pytest.raises(ValueError, match="name"):
        remove_tree(f"{ws}/a{ending}")
    assert snapshot(ws) == before


@pytest.mark.parametrize("mode", [0, 0o100, 0o400, 0o500])
def test_folders_without_rights_are_removed(ordinary_user, ws, mode):
    write_files(ws, FILES)
    for name in ("a/deep", "a"):
        (ws / name).chmod(mode)
    remove_tree(str(ws / "a"), strict=True)
    assert sorted(os.listdir(ws)) == ["b", "top"]


@pytest.fixture
def theirs(ws):
    """A folder of another user's, with a file in it, in a folder that anyone may change."""
    write_files(ws, {"shared/theirs/file": ""})
    give_away(ws / "shared/theirs")
    (ws / "shared").chmod(0o777)


def test_what_cannot_be_removed_does_not_keep_the_rest(theirs, ordinary_user, ws):
    write_files(ws / "shared", FILES)
    remove_tree(str(ws / "shared"))
    assert sorted(snapshot(ws)) == ["shared", "shared/theirs", "shared/theirs/file"]
    with pytest.raises(OSError) as raised:
        remove_tree(str(ws / "shared"), strict=True)
    assert raised.value.errno == errno.EACCES
