"""A frame of text as Markdown, LaTeX or HTML, in which the user's names stay plain text."""

import html
import re
import unicodedata
from collections.abc import Callable

import pandas as pd

_GREEK = """alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi mathit{o} pi
    rho varsigma sigma tau upsilon varphi chi psi omega"""
_CAPITALS = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
# pdfLaTeX stops at any of these characters.
_MATHS = {
    **dict(zip(map(chr, range(0x3B1, 0x3CA)), _GREEK.split(), strict=True)),
    **dict(zip("ΓΔΘΛΞΠΣΥΦΨΩ", _CAPITALS.split(), strict=True)),
    **dict(zip("≤≥≠≈∞√∈", ["le", "ge", "ne", "approx", "infty", "surd", "in"], strict=True)),
}
_LATEX = str.maketrans(
    {char: "\\" + char for char in "&%$#_{}"}
    | {char: f"$\\{name}$" for char, name in _MATHS.items()}
    | {chr(0x2080 + digit): f"$_{digit}$" for digit in range(10)}
    | {
        "\N{MINUS SIGN}": "$-$",
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "'": r"\textquotesingle{}",
        "`": r"\textasciigrave{}",
        # After the \\ that ends a row, these two would be read as its options.
        "[": "{[}",
        "*": "{*}",
    }
)


def _grid(
    frame: pd.DataFrame, escape: Callable[[str], str], number: Callable[[str], str] = str
) -> list[list[str]]:
    """The heading and the rows, with the user's text escaped and on one line."""

    def text(name: str) -> str:
        return escape(unicodedata.normalize("NFC", " ".join(name.split())))

    rows = [[text(name), *map(number, cells)] for name, *cells in frame.itertuples(name=None)]
    return [["", *map(text, frame.columns)], *rows]


def _markdown(frame: pd.DataFrame, note: str) -> str:
    def escape(name: str) -> str:
        # Brackets alone make no link, and an underscore inside a word no emphasis.
        marks = r"[\\`*|$~^@]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[{]"
        return re.sub(marks, r"\\\g<0>", html.escape(name, quote=False))

    grid = _grid(frame, escape)
    first, *widths = (max(3, *map(len, column)) for column in zip(*grid, strict=True))
    grid.insert(1, [":" + "-" * (first - 1), *("-" * (width - 1) + ":" for width in widths)])
    lines = [[name.ljust(first), *map(str.rjust, cells, widths)] for name, *cells in grid]
    return "\n".join([*(f"| {' | '.join(line)} |" for line in lines), "", note])


def _latex(frame: pd.DataFrame, note: str) -> str:
    def escape(name: str) -> str:
        text = "".join(filter(str.isprintable, name)).translate(_LATEX)
        return re.sub(r"([-,])(?=\1)", r"\1\\/", text)  # which would join into a dash or a quote

    def number(cell: str) -> str:
        signed = re.sub(r"(?<!e)-", "$-$", cell)
        return re.sub(r"e\+?(-?)0*(\d+)", r"${\\times}10^{\1\2}$", signed)

    grid = _grid(frame, escape, number)
    head, *body, size = (" & ".join(row) + r" \\" for row in grid)
    count = frame.shape[1]
    foot = rf"\multicolumn{{{count + 1}}}{{l}}{{\footnotesize {escape(note)}}}"
    lines = [r"\hline", head, r"\hline", *body, r"\hline", size, r"\hline", foot]
    return "\n".join([rf"\begin{{tabular}}{{l{'c' * count}}}", *lines, r"\end{tabular}"])


def _html(frame: pd.DataFrame, note: str) -> str:
    head, *body = _grid(frame, html.escape)
    rows = [
        f'<tr><th scope="row">{name}</th>{"".join(f"<td>{cell}</td>" for cell in cells)}</tr>'
        for name, *cells in body
    ]
    return "\n".join(
        [
            # The classes keep a notebook from typesetting whatever lies between two dollar signs.
            '<table class="tex2jax_ignore mathjax_ignore">',
            f"<thead><tr>{''.join(f'<th>{name}</th>' for name in head)}</tr></thead>",
            "<tbody>",
            *rows,
            "</tbody>",
            f'<tfoot><tr><td colspan="{len(head)}">{note}</td></tr></tfoot>',
            "</table>",
        ]
    )


WRITERS = {"markdown": _markdown, "latex": _latex, "html": _html}
