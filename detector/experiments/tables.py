"""One table in five formats. The first row is the header, and the first column holds names, which stay text."""

import csv
import html
import io
import re
from collections.abc import Sequence

from rich.cells import cell_len

Cells = Sequence[Sequence[str]]

_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|&$~]")
_FORMULA_STARTS = ("=", "+", "-", "@")
_LATEX_ESCAPES = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        **{character: "{" + character + "}" for character in "[]*"},  # else read as arguments of the row before
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def text_table(cells: Cells) -> str:
    rows = [[_one_line(cell) for cell in row] for row in cells]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for name, *figures in rows:
        padded = [figure.rjust(width) for figure, width in zip(figures, widths[1:], strict=True)]
        lines.append("   ".join([name + " " * (widths[0] - cell_len(name)), *padded]).rstrip())
    return "\n".join(lines)


def markdown_table(cells: Cells) -> str:
    header, *rows = [[_MARKDOWN_SPECIAL.sub(r"\\\g<0>", _one_line(cell)) for cell in row] for row in cells]
    alignment = ["---"] + ["---:"] * (len(header) - 1)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, alignment, *rows])


def latex_table(cells: Cells) -> str:
    header, *rows = [" & ".join(_one_line(cell).translate(_LATEX_ESCAPES) for cell in row) + r" \\" for row in cells]
    begin = r"\begin{tabular}{l" + "r" * (len(cells[0]) - 1) + "}"
    return "\n".join([begin, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"])


def html_table(cells: Cells) -> str:
    def row(tag: str, texts: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts) + "</tr>"

    # The classes stop a notebook's MathJax from typesetting names that hold dollar signs.
    head, body = row("th", cells[0]), "".join(row("td", texts) for texts in cells[1:])
    return f'<table class="tex2jax_ignore mathjax_ignore"><thead>{head}</thead><tbody>{body}</tbody></table>'


def csv_table(cells: Sequence[Sequence[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    output = io.StringIO()
    csv.writer(output, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS) else cell for cell in row]
        for row in cells
    )
    return output.getvalue()


def _one_line(text: str) -> str:
    return " ".join(text.split())
