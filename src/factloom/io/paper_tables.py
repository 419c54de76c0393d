"""Result tables in Markdown and LaTeX, and precision-recall plots."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from factloom.io.files import get_extension, open_atomic
from factloom.utils.arrays import Array

PLOT_EXTENSIONS = (".png", ".pdf", ".svg")
STATISTIC_SUFFIXES = ("_sd", "_low", "_high")  # such a column is merged into its base column
LATEX_ESCAPES = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
LATEX_ESCAPES |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
LATEX_ESCAPES |= {"±": r"$\pm$", "–": "--"}
LATEX_ESCAPES |= {"[": "{[}", "]": "{]}"} | {char: f"\\{char}" for char in "&%$#_{}"}

Rows = Sequence[Mapping[str, Any]]


def format_cells(rows: Rows) -> list[list[str]]:
    """Return the header and each of `rows` as plain-text cells."""
    columns = [name for name in rows[0] if not name.endswith(STATISTIC_SUFFIXES)]

    def format_cell(row: Mapping[str, Any], name: str) -> str:
        if not isinstance(value := row[name], float):
            return "–" if value is None else " ".join(str(value).split())
        if f"{name}_low" in row:
            return f"{value:+.3f} ({row[f'{name}_low']:+.3f}, {row[f'{name}_high']:+.3f})"
        digits, deviation = 0 if name.endswith("seconds") else 3, row.get(f"{name}_sd")
        return f"{value:.{digits}f}" + ("" if deviation is None else f" ± {deviation:.{digits}f}")

    return [columns, *([format_cell(row, name) for name in columns] for row in rows)]


def format_markdown(rows: Rows) -> str:
    header, *body = (
        [re.sub(r"[\\`*\[\]<>|&~$]|\b_|_\b", r"\\\g<0>", cell) for cell in line]
        for line in format_cells(rows)
    )
    return "".join(f"| {' | '.join(line)} |\n" for line in [header, ["---"] * len(header), *body])


def format_latex(rows: Rows) -> str:
    table = format_cells(rows)
    header, *body = (
        " & ".join(cell.translate(str.maketrans(LATEX_ESCAPES)) for cell in line) + r" \\"
        for line in table
    )
    begin = rf"\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}"
    return "\n".join([begin, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}", ""])


def write_plot(curves: Mapping[str, tuple[Array, Array]], path: Path) -> None:
    """Plot `curves`, which maps each legend label to its recall and precision arrays."""
    from matplotlib.figure import Figure  # slow to import, and seldom needed

    figure = Figure((6.4, 4.4))
    axes = figure.subplots()
    styles = ("-", "--", ":", "-.")
    lines = [
        axes.plot(*curve, color=f"C{index % 10}", linestyle=styles[index // 10 % 4], linewidth=1.3)[
            0
        ]
        for index, curve in enumerate(curves.values())
    ]
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.01))
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    legend = axes.legend(
        lines, list(curves), loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    with open_atomic(path) as file:
        figure.savefig(file, format=get_extension(path)[1:], dpi=150, bbox_inches="tight")
