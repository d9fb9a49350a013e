"""Whatever a command prints as an error, its result arrives, with all that can be explained."""

import pytest

from support import bash, need_backend, run_cli

ODD_PATHS = {"loop": "loop/x", "long": "$(printf 'x/%.0s' $(seq 900))", "bytes": "$(printf 'a/\\377')"}


@pytest.fixture(autouse=True)
def loop(ws):
    need_backend()
    (ws / "loop").symlink_to("loop")


@pytest.mark.parametrize("ending", ["", "; sleep 5 &"])
@pytest.mark.parametrize("path", ODD_PATHS.values(), ids=ODD_PATHS)
async def test_the_output_and_the_other_explanations_stay(ws, box, outside, path, ending):
    (ws / "run.sh").write_text(f'echo "{path}: not found"; cat {outside}/private.txt; echo done')
    result = await bash(box, f"sh run.sh{ending}")
    assert "done" in result.text and f"refused a read of {outside}/private.txt" in result.text


async def test_another_path_in_the_same_line_is_still_explained(box, outside):
    result = await bash(box, f"echo \"cp: '{outside}/private.txt' or 'loop/x': not found\"")
    assert f"refused a read of {outside}/private.txt" in result.text


def test_exec_keeps_the_exit_code(ws):
    assert run_cli("exec", "-c", "echo 'loop/x: not found' >&2; exit 7", cwd=ws).returncode == 7
