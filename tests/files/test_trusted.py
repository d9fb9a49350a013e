import pytest
from tests.support import write_files

from handrail.files.trusted import find_trusted, trusted_path

LINKS = {
    "ws/to-safe": "../safe",
    "to-ws": "ws/bin",
    "through-ws": "ws/to-safe",
    "ws/links/tool": "../../safe/tool",
    "file-to-ws/tool": "../ws/bin/tool",
    "file-through-ws/tool": "../ws/links/tool",
    "to-links": "ws/links",
    "loop": "loop",
}


@pytest.fixture
def writable(base):
    write_files(base, {"safe/tool": "", "ws/bin/tool": "", "folder/tool/x": ""})
    for program in ("safe/tool", "ws/bin/tool"):
        (base / program).chmod(0o755)
    for link, aim in LINKS.items():
        (base / link).parent.mkdir(exist_ok=True)
        (base / link).symlink_to(aim)
    return [str(base / "ws")]


@pytest.mark.parametrize("folder", ["ws/bin", "folder", *(link.removesuffix("/tool") for link in LINKS)])
def test_a_program_that_a_command_could_change_or_aim_is_passed_over(base, writable, folder):
    assert find_trusted("tool", f"{base}/{folder}", writable) is None
    assert find_trusted("tool", f"{base}/{folder}:{base}/safe", writable) == f"{base}/safe/tool"


def test_a_link_that_stays_out_of_reach_keeps_its_name(base, writable):
    (base / "alias").symlink_to("safe")
    assert find_trusted("tool", f"{base}/alias", writable) == f"{base}/alias/tool"


def test_a_path_never_stands_for_the_current_folder(base, writable):
    assert trusted_path(f":.:bin:{base}/to-ws:{base}/through-ws", writable) == "/usr/bin"
