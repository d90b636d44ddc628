"""The page's few pieces of HTML. All text passes through here, so a name from a user's file is never read as markup."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Literal


def note(text: str, is_warning: bool = False) -> str:
    return f'<div class="note{" warning" * is_warning}">{escape(text)}</div>' if text else ""


def clock(time_ns: int, state: str) -> str:
    return f'<div class="clock"><b>{time_ns / 1e9:.3f} s</b><span>{escape(state)}</span></div>'


def hertz(rate: float) -> str:
    return "–" if not rate else f"{rate:.3g} Hz" if rate < 100 else f"{rate:.0f} Hz"


def milliseconds(span_ns: int | None) -> str:
    return "–" if span_ns is None else f"{span_ns / 1e6:.1f} ms"


def figures(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [_row("th", titles), *(_row("td", row) for row in rows)]
    return f'<table class="figures">{"".join(lines)}</table>' if len(lines) > 1 else ""


def _row(tag: str, cells: Sequence[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"


def columns(kind: Literal["tiles", "tiles with-lead", "buttons", "pad"]) -> str:
    """A marker that lays out the elements beside it, by the rules in head.html."""
    return f'<i class="columns {kind}"></i>'
