"""Reads the manual."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/*.md")])

FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


class Snippet(NamedTuple):
    page: Path
    line: int
    text: str

    def __str__(self):
        return f"{self.page.relative_to(ROOT)}:{self.line}"


def snippets(language, pages=PAGES):
    return [
        Snippet(page, text.count("\n", 0, match.start(2)) + 1, textwrap.dedent(match[2]))
        for page, text in ((page, page.read_text()) for page in pages)
        for match in FENCED.finditer(text)
        if match[1] == language
    ]


def prose(page):
    return FENCED.sub("", page.read_text())
