import os

import pytest

from handrail.core.settings import Limits
from handrail.files.view import FileView
from support import write_files


@pytest.fixture
def view(ws, base):
    (base / "tmp").mkdir()
    return FileView(str(ws), Limits(), lambda path, is_folder: True, lambda path: str(base / "tmp"))


@pytest.mark.parametrize(
    "path", ["a/b/f", "down/../f", "down/./f", "up/ws/a", "gone/../a//b/", "dangling", "/", ".."]
)
def test_a_path_leads_where_the_kernel_would_take_it(ws, view, path):
    write_files(ws, {"a/b/f": ""})
    for name, points_to in {"down": "a/b", "up": ws.parent, "dangling": "a/none"}.items():
        (ws / name).symlink_to(points_to)
    target = view.resolve(path)
    assert target.path == target.real == os.path.realpath(ws / path)
    assert target.named == os.path.normpath(ws / path)


def test_links_lead_into_and_out_of_the_private_tmp(ws, base, view, outside):
    (ws / "scratch").symlink_to("/tmp")
    (base / "tmp/out").symlink_to(outside)
    assert view.resolve("scratch/f")[:2] == ("/tmp/f", f"{base}/tmp/f")
    assert view.resolve("scratch/out/f")[:2] == (f"{outside}/f", f"{outside}/f")
    assert view.resolve("/tmp/../etc").real == "/etc"


def test_a_tilde_is_the_home(view, outside, monkeypatch):
    monkeypatch.setenv("HOME", str(outside))
    assert view.resolve("~/private.txt").path == f"{outside}/private.txt"
    assert view.resolve("~draft").shown == "~draft"


def test_a_link_that_appears_after_resolving_is_not_followed(ws, view, outside):
    file, folder = view.resolve("folder/private.txt"), view.resolve("folder")
    (ws / "folder").symlink_to(outside)
    with pytest.raises(OSError):
        view.read_bytes(file)
    with pytest.raises(OSError):
        view.entries(folder)
