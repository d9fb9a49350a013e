"""The manual is true: its code runs, its links lead somewhere, and its generated page is current."""

import re
import subprocess
import sys

import pytest

from support import PROJECT_ROOT

PAGES = sorted([*PROJECT_ROOT.glob("*.md"), *PROJECT_ROOT.glob("docs/*.md")])
PYTHON_BLOCKS = {
    f"{page.name}-{number}": code
    for page in PAGES
    for number, code in enumerate(re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text()), 1)
}


@pytest.mark.parametrize("name", PYTHON_BLOCKS)
def test_a_python_block_runs(ws, name):
    done = subprocess.run([sys.executable, "-c", PYTHON_BLOCKS[name]], cwd=ws, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    links = {page: re.findall(r"\]\((?!\w+:|#)([^)#]+)", page.read_text()) for page in PAGES}
    assert [
        (page.name, link) for page in PAGES for link in links[page] if not (page.parent / link).exists()
    ] == []
    assert {f"docs/{page.name}" for page in PROJECT_ROOT.glob("docs/*.md")} <= set(
        links[PROJECT_ROOT / "README.md"]
    )


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?ms)^```.*?^```", "", page.read_text()))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_link_to_a_section_names_exactly_one(page):
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#([^)]+)", page.read_text()):
        assert anchors(page.parent / (target or page.name)).count(anchor) == 1, f"{target}#{anchor}"


def test_the_page_of_tools_is_current():
    made = subprocess.check_output([sys.executable, PROJECT_ROOT / "scripts/tools_doc.py"], text=True)
    assert (PROJECT_ROOT / "docs/tools.md").read_text() == made, "Run scripts/tools_doc.py > docs/tools.md"
