import subprocess
import sys

import pytest

from support import PROJECT_ROOT, need_modules


@pytest.mark.parametrize(
    ("name", "module", "ending"),
    [
        ("pydantic_ai", "pydantic_ai", "Exit code 126"),
        ("deepagents", "deepagents", "Done."),
        ("inspect", "inspect_ai", "Accuracy: 1.0"),
        ("mini_swe_agent", "minisweagent", "Submitted hello"),
    ],
)
def test_an_example_writes_a_file_and_its_model_reads_a_denial(ws, scratch, name, module, ending):
    need_modules(module)
    example = PROJECT_ROOT / f"examples/backend_{name}.py"
    done = subprocess.run([sys.executable, example], cwd=ws, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert "remove the deny rule bash(git push *)" in done.stdout and ending in done.stdout
    # Inspect's sample has a workspace of its own, which its scorer has read.
    assert [file.read_text() for file in ws.iterdir()] == ["hello\n"] * (name != "inspect")
    assert list(scratch.glob("handrail-*")) == []
