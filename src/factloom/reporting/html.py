"""Rendering of the HTML reports. Autoescaping keeps users' text from being parsed as markup."""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from factloom.io.paper_tables import format_cells
from factloom.utils.arrays import Array

TEMPLATE_DIRECTORY = Path(__file__).parent / "templates"
CONTEXT_LENGTH = 240  # characters shown before the first mention and after the last one
MAX_CURVE_POINTS = 400


def write_page(template_name: str, path: Path, **variables: Any) -> None:
    """Render the template `template_name` with `variables`, and write the result to `path`."""
    environment = Environment(
        loader=FileSystemLoader(TEMPLATE_DIRECTORY),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "format_number": "{:,}".format,
        "format_fraction": _format_fraction,
        "format_percent": "{:.0%}".format,
        "format_cells": format_cells,
        "split_at_mentions": _split_at_mentions,
        "compute_svg_points": _compute_svg_points,
    }
    path.write_text(environment.get_template(template_name).render(variables), "utf-8")


def _format_fraction(value: float | None) -> str:
    return "–" if value is None else f"{value:.2f}"


def _split_at_mentions(evidence: Mapping[str, Any]) -> list[tuple[str | None, str]]:
    """Split the sentence of `evidence` into (role, text), where role is "head", "tail" or None."""
    sentence = evidence["sentence"]
    spans = {role: range(*evidence[f"{role}_span"]) for role in ("head", "tail")}
    boundaries = sorted({*evidence["head_span"], *evidence["tail_span"]})
    window_start = max(0, boundaries[0] - CONTEXT_LENGTH)
    window_end = boundaries[-1] + CONTEXT_LENGTH
    segments = [
        (next((role for role, span in spans.items() if start in span), None), sentence[start:end])
        for start, end in pairwise([window_start, *boundaries, window_end])
        if start < end
    ]
    prefix = "…" if window_start > 0 else ""
    suffix = "…" if window_end < len(sentence) else ""
    return [(None, prefix), *segments, (None, suffix)]


def _compute_svg_points(curve: tuple[Array, Array], width: int, height: int) -> list[list[float]]:
    """Subsample the (x, y) `curve` in the unit square, and map it to SVG coordinates."""
    x, y = curve
    indices = np.linspace(0, len(x) - 1, min(len(x), MAX_CURVE_POINTS)).astype(int)
    return np.column_stack([x[indices] * width, (1 - y[indices]) * height]).round(1).tolist()
