"""Writes chapters as one page of HTML, which has no script and loads nothing."""

from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version

import jinja2

from evolve.reporting.chapter import Chapter
from evolve.reporting.question_map import FEWEST_MAPPED


def page(chapters: Sequence[Chapter], left_out: int) -> str:
    """`left_out` is the number of further sources."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("evolve.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"number": "{:,.0f}".format, "of": _of, "short": _short, "duration": _duration}
    templates.filters["counted"] = lambda count, noun: f"{count:,} {noun}{'' if count == 1 else 's'}"
    return templates.get_template("page.html").render(
        chapters=chapters,
        left_out=left_out,
        fewest_mapped=FEWEST_MAPPED,
        made=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        version=version("evolve-tools"),
    )


def _of(part: float, whole: float, digits: int = 0) -> str:
    """A percentage. Rounding never makes it all or nothing."""
    share = part / whole if whole else 0
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.{digits}%}"


def _short(text: str, most: int = 160) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5_400 else f"{seconds / 3_600:.1f} h"
