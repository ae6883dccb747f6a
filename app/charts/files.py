"""Charts as pictures."""

import gzip
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from app.charts.style import Chart, sheet
from app.errors import UserError

Form = Literal["png", "svg", "pdf"]
MEDIA_TYPES = {"png": "image/png", "svg": "image/svg+xml", "pdf": "application/pdf"}


def check_chart_path(path: Path | None) -> None:
    """So that a slip is found before the long work, and not after it."""
    if path and path.suffix[1:].lower() not in MEDIA_TYPES:
        raise UserError(f"--chart: the name {path.name!r} should end in .png, .svg or .pdf.")
    if path and not path.parent.is_dir():
        raise UserError(f"--chart: there is no folder {path.parent}.")


def render(charts: Sequence[Chart], form: str) -> bytes:
    import vl_convert

    if form == "svg":
        return vl_convert.vegalite_to_svg(sheet(charts)).encode()
    return (
        vl_convert.vegalite_to_png(sheet(charts), scale=2)
        if form == "png"
        else vl_convert.vegalite_to_pdf(sheet(charts))
    )


def browser_library() -> bytes:
    """Vega, Vega-Lite and Vega-Embed, gzipped. They come with vl-convert, so pages need no CDN."""
    import vl_convert

    return gzip.compress(vl_convert.javascript_bundle().encode())  # type: ignore[call-arg]


def save_charts(charts: Sequence[Chart], path: Path | None) -> None:
    if path:
        path.write_bytes(render(charts, path.suffix[1:].lower()))
