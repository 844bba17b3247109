#!/usr/bin/env python3
"""Draws docs/performance.svg from the tables under "## Committing" in docs/performance.md."""

import html
from collections.abc import Iterator
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
LABEL_WIDTH, PANEL_WIDTH, BAR_WIDTH, ROW_HEIGHT = 170, 210, 150, 19

Table = list[list[str]]


def tables() -> Iterator[Table]:
    section = (DOCS / "performance.md").read_text().split("## Committing")[1].split("\n## ")[0]
    for paragraph in section.split("\n\n"):
        if paragraph.startswith("|") and "tps" in paragraph:
            rows = [line.strip("|").split("|") for line in paragraph.splitlines()]
            yield [[cell.strip(" `") for cell in row] for row in rows if "--" not in row[0]]


def text(x: float, y: int, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}"{style}>{html.escape(words)}</text>'


def colour(contender: str) -> str:
    if contender.startswith("Bitronix"):
        return "#d9822b"
    return "#2b6cb0" if contender.startswith("tmd") else "#a0a8b0"


def draw(table: Table, top: int) -> Iterator[str]:
    for column, title in enumerate(table[0]):
        x = LABEL_WIDTH + (column - 1) * PANEL_WIDTH if column else 8
        yield text(x, top, title, ' font-weight="bold"')
        cells = [row[column] for row in table[1:]]
        figures = [float(cell.split()[0].replace(",", "")) for cell in cells] if column else []
        for place, cell in enumerate(cells):
            y = top + (place + 1) * ROW_HEIGHT
            if not column:
                yield text(x, y, cell)
                continue
            width = BAR_WIDTH * figures[place] / max(figures)
            fill = colour(table[place + 1][0])
            yield f'<rect x="{x}" y="{y - 11}" width="{width:.0f}" height="14" fill="{fill}"/>'
            yield text(x + width + 4, y, cell.split()[0])


def main() -> None:
    shapes: list[str] = []
    top = 22
    for table in tables():
        shapes += draw(table, top)
        top += (len(table) + 1) * ROW_HEIGHT
    size = f'width="{LABEL_WIDTH + 2 * PANEL_WIDTH}" height="{top - ROW_HEIGHT}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    lines = [head, f'<rect {size} fill="white"/>', *shapes, "</svg>", ""]
    (DOCS / "performance.svg").write_text("\n".join(lines))


if __name__ == "__main__":
    main()
