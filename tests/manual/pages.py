"""The manual's pages as Markdown: their examples, links, anchors and sections."""

import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
MANUAL = sorted(ROOT.glob("docs/*.md"))
RESULTS = sorted(ROOT.glob("docs/results/*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *MANUAL, *RESULTS]
MARKS = ("<!-- needs: gpu -->", "<!-- needs: download -->")


@dataclass
class Example:
    line: int
    language: str
    code: str
    marked: bool


def _tokens(text):
    return MarkdownIt().enable("table").parse(text)


def examples(text):
    """An indented block counts too, and has no language."""
    return [
        Example(token.map[0] + 1, token.info, token.content, before.content.strip() in MARKS)
        for before, token in pairwise(_tokens(text))
        if token.type in ("fence", "code_block")
    ]


def links(text):
    parts = (part for token in _tokens(text) for part in token.children or ())
    return [target for part in parts if (target := part.attrGet("href") or part.attrGet("src"))]


def anchors(text):
    """As GitHub makes them, but for the numbers that it gives to a repeated heading."""
    tokens = _tokens(text)
    headings = (tokens[at + 1] for at, token in enumerate(tokens) if token.type == "heading_open")
    titles = ("".join(part.content for part in heading.children) for heading in headings)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def command_sections():
    """The text under each command's heading in commands.md, by the command's words."""
    _, *parts = re.split(r"(?m)^## pixlm (.+)$", (ROOT / "docs/commands.md").read_text("utf-8"))
    return dict(zip(parts[::2], parts[1::2], strict=True))
