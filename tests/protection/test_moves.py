"""After any moves, the index that followed them equals a fresh one."""

import ctypes
import os
import random
import shutil
import threading
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import pytest

from handrail.config.schema import overlay
from handrail.core.places import Places
from handrail.core.ports.sandbox import Masks
from handrail.core.settings import Settings
from handrail.files.inotify import Inotify
from handrail.files.session_folders import SessionFolders
from handrail.files.watcher import WorkspaceWatcher
from handrail.policy.compile import mask_for
from handrail.protection.committed import Committed
from handrail.protection.facts import FactCollector, PlacedRules
from handrail.protection.index import ProtectionIndex
from handrail.protection.masks import MaskTracker
from handrail.protection.vouching import Vouching
from handrail.protection.workspace_secrets import WorkspaceSecrets
from handrail.secrets.known import SessionSecrets
from support import write_files

FOLDERS = ["a", "b", "c", "d"] * 3 + [
    "config",
    "prod",
    "secrets",
    "scripts",
    ".git",
    "objects",
    "hooks",
    ".ssh",
]
FILES = ["x", "key.pem", "hook.sh", ".env", ".gitignore", "HEAD", "commondir", "config"]
RULES = [
    {},
    {"deny": ["read(config/prod/**)", "write(a/b/x)"]},
    {"deny": ["read(**/secrets/**)"], "ask": ["write(*.pem)"]},
    {"deny": ["read(a/**/*.pem)", "read(b/*/x)"]},
    {"deny": ["read(**/a/x)"]},
    {"allow": ["read(a/**/.env)", "read(b/**/.ssh/**)"]},
]


@pytest.fixture
def watcher(ws):
    with closing(WorkspaceWatcher(str(ws))) as watcher:
        yield watcher


@pytest.fixture
def track(base, ws, watcher):
    def opened(rules):
        own, protected = (str(base / "state"),), (str(ws / "scripts/hook.sh"), str(ws / "c/d/x"))
        places = Places(workspace=str(ws), home=str(base / "home"), own=own, protected=protected)
        policy = PlacedRules(overlay(Settings(), {"rules": rules}, "rules.toml"), places).policy
        # As if only the files under `b` were committed, which leaves them readable there and nowhere else.
        committed, vouching = Committed(lambda *_: None), Vouching(places, folders, lambda *_: None)
        secrets = WorkspaceSecrets(SessionSecrets({}, {}), places, folders, committed, lambda path: False)
        facts = FactCollector(
            places,
            None,
            None,
            Masks,
            list,
            lambda path: path.startswith(f"{ws}/b/"),
            tuple,
            secrets.files.holds_secret,
            None,
        )
        tracker = MaskTracker(
            policy, facts, committed, folders, watcher.subscribe(), vouching, secrets, lambda *_: False
        )
        tracker.open()

        def judge(path, is_folder):
            return facts.settle(partial(mask_for, policy, path=path, is_folder=is_folder))

        def check():
            tracker.catch_up()
            fresh = ProtectionIndex(places, judge, lambda path: False)
            fresh.update([str(ws)])
            assert contents(tracker.index) == contents(fresh)

        return tracker, check

    with closing(SessionFolders(str(ws))) as folders:
        yield opened


def contents(index):
    sets = (index.masked, index.guarded, index.git_folders, index.links, index.unlistable, index.twins)
    return [{path: index.masked.get(path) for path in paths} for paths in sets]


def pass_a_command(tracker):
    tracker.set_busy(True)
    tracker.set_busy(False)


def change(chance, ws, outside, moves=0.6):
    folders = sorted(Path(top) for root in (ws, outside) for top, _, _ in os.walk(root))
    one, other = chance.choice(folders), chance.choice([ws, chance.choice(folders)])
    name, file, roll = chance.choice(FOLDERS), chance.choice(FILES), chance.random()
    with suppress(OSError):
        if one in (ws, outside) or roll > moves + 0.1:
            write_files(one, {chance.choice([file, f"{name}/{file}"]): ""})
        elif roll < moves * 0.7:
            one.rename(other / name)
        elif roll < moves:
            (other / name).mkdir()
            one.rename(other / name / chance.choice(FOLDERS))
        elif roll < moves + 0.02:
            shutil.rmtree(one)
        else:
            (one / file).unlink()


def populate(chance, ws):
    for _ in range(25):
        with suppress(OSError):
            write_files(ws, {"/".join([*chance.choices(FOLDERS, k=3), chance.choice(FILES)]): ""})


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("rules", RULES)
def test_after_any_changes_the_index_equals_a_fresh_one(ws, outside, watcher, track, rules, seed):
    populate(chance := random.Random(seed), ws)
    (tracker, check), other = track(rules), watcher.subscribe()
    for _ in range(40):
        if chance.random() < 0.8:
            pass_a_command(tracker)
        for _ in range(chance.randint(1, 4)):
            change(chance, ws, outside)
            chance.choice([other.drain, other.pending, list, list])()
        check()


@pytest.mark.parametrize("seed", range(2))
def test_so_it_does_when_folders_move_while_it_looks(ws, outside, track, seed):
    populate(chance := random.Random(seed), ws)
    tracker, check = track(RULES[2])
    for _ in range(15):
        mover = threading.Thread(target=lambda: [change(chance, ws, outside) for _ in range(10)])
        mover.start()
        while mover.is_alive():
            tracker.catch_up()
            pass_a_command(tracker)
        check()


@pytest.mark.parametrize("rules", RULES)
def test_so_it_does_for_a_folder_that_goes_from_place_to_place(ws, track, rules):
    inside = [
        "x",
        "prod/x",
        "d/x",
        "d/key.pem",
        "d/.env",
        "d/.ssh/x",
        "hook.sh",
        "r/.git/config",
        "secrets/x",
    ]
    write_files(at := ws / "start", dict.fromkeys([*inside, "bare/HEAD", "bare/commondir"], ""))
    tracker, check = track(rules)
    for place in ["a", "a/b", "b", "b/d", "c", "config", "scripts", "d/secrets", "d/.git", "d/.git/objects"]:
        for stop in (ws / place, ws / "start"):
            pass_a_command(tracker)
            os.renames(at, at := stop)
            check()


def test_a_folder_is_not_taken_for_the_one_whose_place_it_had(ws, watcher, track):
    write_files(ws, {"e/inner/.env": "", "f/inner/x": ""})
    tracker, check = track({})
    pass_a_command(tracker)
    shutil.rmtree(ws / "f")
    (ws / "e").rename(ws / "f")
    watcher.start()
    (ws / "f/inner").rename(ws / "g")
    check()


def test_a_look_that_a_move_made_miss_is_repeated(ws, track):
    write_files(ws, {"a/deep/.env": ""})
    tracker, check = track({})
    pass_a_command(tracker)
    (ws / "a").rename(ws / "d")
    tracker.index.update([f"{ws}/a/deep/.env"])
    pass_a_command(tracker)
    check()
    assert list(tracker.index.masked) == [f"{ws}/d/deep/.env"]


def test_folders_that_swap_places_are_told_apart(ws, track):
    write_files(ws, {"a/deep/.env": "", "d/deep/x": ""})
    tracker, check = track({})
    pass_a_command(tracker)
    here, exchange = -100, 2
    assert ctypes.CDLL(None).renameat2(here, bytes(ws / "a"), here, bytes(ws / "d"), exchange) == 0
    check()
    write_files(ws, {"a/deep/.env.local": "", "d/deep/.env.other": ""})
    check()


def test_a_folder_that_only_moved_is_not_listed_again(ws, track):
    write_files(ws, {"a/deep/x": "", "a/key.pem": ""})
    tracker, check = track(RULES[2])
    pass_a_command(tracker)
    (ws / "all").mkdir()
    (ws / "a").rename(ws / "all/a")
    opened = 0x20
    with closing(Inotify()) as kernel:
        ctypes.CDLL(None).inotify_add_watch(kernel.descriptor, bytes(ws / "all/a/deep"), opened)
        tracker.catch_up()
        assert not list(kernel.events())
        check()
        assert list(kernel.events())
