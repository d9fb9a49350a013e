"""HTML to Markdown, as a program: `conversion` runs it, with a URL and a page on stdin."""

import resource
import signal
import sys
from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag
from markdownify import ATX, MarkdownConverter

_UNSEEN = ("script", "style", "noscript", "template", "svg", "iframe", "canvas", "title")
_MOST_MEMORY = 2 * 1024**3


def to_markdown(html: str, url: str) -> str:
    page = BeautifulSoup(html, "html.parser")
    title = " ".join(page.title.get_text().split()) if page.title else ""
    for element in page.find_all(_UNSEEN):
        element.extract()
    _make_links_absolute(page, url)
    converter = MarkdownConverter(
        heading_style=ATX,
        bullets="-",
        escape_underscores=False,
        escape_asterisks=False,
        code_language_callback=_language,
    )
    try:
        text = converter.convert_soup(page).strip()
    except (RecursionError, ValueError):
        text = page.get_text("\n", strip=True)
    return f"# {title}\n\n{text}".strip() if title and not page.h1 else text


def _make_links_absolute(page: BeautifulSoup, url: str) -> None:
    base = _followable(url, str(page.base.get("href", ""))) if page.base else url
    for name, attribute in (("a", "href"), ("img", "src")):
        for element in page.find_all(name):
            if element.has_attr(attribute):
                element[attribute] = _followable(base or url, str(element[attribute]))


def _followable(base: str, link: str) -> str:
    """Inline images and scripts are long, and lead nowhere."""
    try:
        absolute = urljoin(base, link.strip())
    except ValueError:
        return ""
    return "" if absolute.lower().startswith(("data:", "javascript:")) else absolute


def _language(block: Tag) -> str:
    classes = [name for tag in (block, block.code) if tag for name in tag.get_attribute_list("class") if name]
    return next((name.removeprefix("language-") for name in classes if name.startswith("language-")), "")


def main() -> None:
    # It ends by itself, should Handrail be killed before it can end it.
    signal.setitimer(signal.ITIMER_REAL, float(sys.argv[1]))
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (_MOST_MEMORY, _MOST_MEMORY))
    sys.setrecursionlimit(4000)
    url, _, html = sys.stdin.buffer.read().decode().partition("\n")
    sys.stdout.buffer.write(to_markdown(html, url).encode(errors="replace"))


if __name__ == "__main__":
    main()
