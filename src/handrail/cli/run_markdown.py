"""A model's Markdown, laid out for a terminal.

Not Rich's own, which drops HTML and what overflows a table, and hides a link's address behind its text.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node
from rich.console import Console
from rich.syntax import Syntax
from rich.text import Text

from handrail.cli.run_text import readable

LONGEST_BLOCK, MOST_CELLS = 20_000, 4000
"""A larger block is shown as it was written, since laying it out would stall the screen."""
NARROWEST = 10

_LIST_NUMBER = re.compile(r"(?<!\S)\d{1,9}[.)](?!\S)")
_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "link": "underline"}


class _Parser(MarkdownIt):
    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


# What these rules match would not be shown, or would be shown as other characters.
_PARSER = _Parser("commonmark", {"html": False}).enable(["table", "strikethrough"])
_PARSER.disable(["reference", "image", "entity", "autolink", "text_join"])
_BLOCKS = _Parser("commonmark", {"html": False}).disable(["reference", "inline"])


class Prose:
    """Takes a reply as it streams, and gives each block's lines once nothing can change them."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._open = ""
        self._next_look = 0
        self._begun = False
        self._previewed: tuple[object, list[Text]] = (None, [])

    def feed(self, text: str) -> list[Text]:
        self._open += text
        whole = self._open[: self._open.rfind("\n") + 1] if "\n" in text else ""
        if not self._console.is_terminal:  # A program or a file gets the Markdown itself.
            self._open = self._open[len(whole) :]
            return _as_written(whole)
        if len(whole) <= self._next_look:
            return []
        starts = [token.map[0] for token in _BLOCKS.parse(_tidy(whole)) if token.map and not token.level]
        *settled, self._open = self._open.split("\n", starts[-1] if starts else 0)
        # A long block is parsed again only when it has grown by a share, which keeps the work linear.
        self._next_look = len(self._open) * 5 // 4 if len(self._open) > 2000 else 0
        return self._settle("".join(f"{line}\n" for line in settled))

    def end(self) -> list[Text]:
        rest, self._open, self._next_look = self._open, "", 0
        lines = self._settle(rest) if self._console.is_terminal else _as_written(rest)
        self._begun = False
        return lines

    def preview(self) -> list[Text]:
        """The block that is still being written."""
        width, height = self._console.size
        if self._previewed[0] != (state := (self._open, width, height)):
            tail = self._open[-width * height :]
            lines = (
                self._lines(tail) if tail == self._open else _wrapped(self._console, _as_written(tail), width)
            )
            self._previewed = state, [Text()] * (self._begun and bool(lines)) + lines
        return [line.copy() for line in self._previewed[1]]

    def _settle(self, source: str) -> list[Text]:
        lines = self._lines(source)
        gap = [Text()] * (self._begun and bool(lines))
        self._begun |= bool(lines)
        return gap + lines

    def _lines(self, source: str) -> list[Text]:
        source, width = _tidy(source), self._console.width
        rows = source.split("\n")
        if len(source) <= LONGEST_BLOCK and len(rows) * max(row.count("|") for row in rows) <= MOST_CELLS:
            try:
                lines = _Layout(self._console).blocks(Node(_PARSER.parse(source)).children, width)
            except RecursionError:
                lines = []
            # The parser drops a row's extra cells and what is nested too deeply. Nothing may go unseen.
            if not _letters(_LIST_NUMBER.sub("", source)) - _letters("".join(map(str, lines))):
                return lines
        return _wrapped(self._console, _as_written(source.strip("\n")), width)


class _Layout:
    def __init__(self, console: Console) -> None:
        self._console = console

    def blocks(self, nodes: Sequence[Node], width: int, *, tight: bool = False) -> list[Text]:
        lines: list[Text] = []
        for node in nodes:
            lines += [Text()] * (bool(lines) and not tight) + self._block(node, max(width, NARROWEST))
        return lines

    def _block(self, node: Node, width: int) -> list[Text]:
        match node.type:
            case "heading":
                style = "bold underline" if node.tag == "h1" else "bold"
                return _wrapped(self._console, [_inline(node, style)], width)
            case "fence" | "code_block":
                return _code(node)
            case "blockquote":
                return [Text.assemble(("▌ ", "dim"), line) for line in self.blocks(node.children, width - 2)]
            case "bullet_list" | "ordered_list":
                return list(self._items(node, width))
            case "table":
                return self._table(node, width)
            case "hr":
                return [Text("─" * min(width, 40), "dim")]
        return _wrapped(self._console, [_inline(node)], width)

    def _items(self, node: Node, width: int) -> Iterator[Text]:
        tight = all(child.hidden for item in node.children for child in item.children if child.tag == "p")
        for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
            if item.previous_sibling and not tight:
                yield Text()
            # "1. 1. 1." counts up, and other numbers are the model's own, which it may refer to.
            own = number if item.info == node.children[0].info else item.info
            mark = f"{own}{item.markup} " if node.type == "ordered_list" else "• "
            first, *rest = self.blocks(item.children, width - len(mark), tight=tight) or [Text()]
            yield Text(mark) + first
            yield from (Text(" " * len(mark)) + line if line else line for line in rest)

    def _table(self, node: Node, width: int) -> list[Text]:
        rows = [row.children for part in node.children for row in part.children]
        cells = [[_inline(cell, "bold" * (cell.type == "th")) for cell in row] for row in rows]
        widths = [max(1, *(cell.cell_len for cell in column)) for column in zip(*cells, strict=True)]
        while sum(widths) + 2 * (len(widths) - 1) > width and max(widths) > NARROWEST:
            widths[widths.index(max(widths))] -= 1
        to_right = ["right" in str(cell.attrs.get("style")) for cell in rows[0]]
        lines = []
        for row in cells:
            folded = (_wrapped(self._console, [cell], room) for cell, room in zip(row, widths, strict=True))
            for pieces in zip_longest(*folded, fillvalue=Text()):
                lines.append(line := Text("  ").join(map(_padded, pieces, widths, to_right)))
                line.rstrip()
            if row is cells[0]:
                lines.append(Text("  ".join("─" * room for room in widths), "dim"))
        return lines


def _inline(node: Node, style: str = "") -> Text:
    if node.type in ("softbreak", "hardbreak"):
        return Text("\n")
    if node.type == "text_special":  # An escape, or as likely a part of a path or a pattern.
        return Text(node.markup)
    if node.type == "code_inline":
        return Text(node.content, "cyan")
    inner = Text().join(map(_inline, node.children)) if node.children else Text(node.content)
    if node.type in ("strong", "em", "s") and _is_code(node):
        return Text.assemble(node.markup, inner, node.markup)
    inner.stylize(_STYLES.get(node.type, style))
    if node.type == "link":
        # The parser resolves entities in these whatever its rules, so they may hold any character.
        target = readable(" ".join(str(value) for value in node.attrs.values()))
        return inner if target in ("", inner.plain) else Text.assemble(inner, (f" ({target})", "dim"))
    return inner


def _is_code(emphasis: Node) -> bool:
    """Whether its marks more likely belong to the text, as in `__init__.py`, `a/*.o b/*.o` and `2*3*4`."""
    # A slash by itself parts two words, as in `**on**/**off**`.
    before, after = (
        each.content if each and each.type == "text" and each.content != "/" else ""
        for each in (emphasis.previous_sibling, emphasis.next_sibling)
    )
    touches = re.match(r"[\w/.]", before[-1:], re.ASCII) or re.match(r"\.?\w|/", after, re.ASCII)
    return emphasis.markup == "__" or bool(touches)


def _code(node: Node) -> list[Text]:
    """Not wrapped, so that it can be copied."""
    code, language = node.content.removesuffix("\n").expandtabs(4), node.info.strip()
    coloured = Syntax("", language.partition(" ")[0] or "text", theme="ansi_dark").highlight(code)
    coloured.rstrip()
    text = coloured if language and coloured.plain == code.rstrip() else Text(code, "cyan")
    text.justify = None
    label = [Text(language, "dim")] if language else []
    return [*label, *(Text("  ") + line if line else line for line in text.split(allow_blank=True))]


def _padded(text: Text, room: int, to_right: bool) -> Text:
    padding = " " * (room - text.cell_len)
    return Text.assemble(padding, text) if to_right else Text.assemble(text, padding)


def _wrapped(console: Console, texts: Sequence[Text], width: int) -> list[Text]:
    lines = [line for text in texts for line in text.wrap(console, width)]
    for line in lines:
        line.rstrip()
    return lines


def _tidy(source: str) -> str:
    return readable(source.replace("\r\n", "\n"))


def _as_written(source: str) -> list[Text]:
    return [Text(line) for line in _tidy(source).removesuffix("\n").split("\n")] if source else []


def _letters(text: str) -> Counter[str]:
    return Counter(filter(str.isalnum, text))
