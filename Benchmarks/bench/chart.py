"""Results as an SVG of bars, a panel for each row."""

import textwrap
from collections.abc import Iterator, Sequence
from html import escape

from .results import Result, Series
from .text import number

# An image cannot know the colour of the page behind it, so these mid-tones suit white and black.
_INK, _OURS, _THEIRS = "#747d89", "#2f81f7", "#8b949e"
_FONT = "-apple-system, 'Segoe UI', Helvetica, Arial, sans-serif"
_MARGIN, _PANEL_WIDTH, _GUTTER = 12, 420, 24
_LABEL_WIDTH, _BAR_WIDTH = 180, 190
_HEADING, _LINE, _GAP, _FOOTNOTE = 40, 21, 24, 17
_FOOTNOTE_LETTERS = 150
_WIDTH = 2 * (_MARGIN + _PANEL_WIDTH) + _GUTTER


def as_svg(results: Sequence[Result], captions: Sequence[str]) -> str:
    panels = [(result, bars) for result in results if (bars := _bars(result))]
    caveats = [bar.contender.caveat for _, bars in panels for bar in bars if bar.contender.caveat]
    marks = {caveat: str(index) for index, caveat in enumerate(dict.fromkeys(caveats), start=1)}
    shapes: list[str] = []
    y = _MARGIN
    for first in range(0, len(panels), 2):
        pair = panels[first : first + 2]
        for column, (result, bars) in enumerate(pair):
            shapes += _panel(result, bars, marks, _MARGIN + column * (_PANEL_WIDTH + _GUTTER), y)
        y += _HEADING + _LINE * max(len(bars) for _, bars in pair) + _GAP
    notes = " · ".join(f"({mark}) {caveat}" for caveat, mark in marks.items())
    for line in (*textwrap.wrap(notes, _FOOTNOTE_LETTERS), *captions):
        shapes.append(_text(_MARGIN, y + 4, line, 'font-size="11"'))
        y += _FOOTNOTE
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{y}"'
            f' viewBox="0 0 {_WIDTH} {y}" role="img" font-family="{_FONT}" font-size="12"'
            f' fill="{_INK}">',
            "<title>Earshot beside its peers</title>",
            *shapes,
            "</svg>\n",
        ]
    )


def _bars(result: Result) -> list[Series]:
    return [series for series in result.series if series.metric == result.row.charted]


def _panel(
    result: Result, bars: list[Series], marks: dict[str, str], x: int, y: int
) -> Iterator[str]:
    metric = bars[0].metric
    better = "more" if metric.more_is_better else "less"
    yield _text(x, y + 13, result.row.title, 'font-size="14" font-weight="bold"')
    yield _text(x, y + 29, f"{metric.unit}, {better} is better", 'font-size="11"')
    scale = _BAR_WIDTH / max(max(bar.samples) for bar in bars)
    for index, bar in enumerate(bars):
        top, left, width = y + _HEADING + index * _LINE, x + _LABEL_WIDTH, bar.median * scale
        who = bar.contender
        label = f"{who.name} ({marks[who.caveat]})" if who.caveat else who.name
        ink = f'fill="{_OURS if who.is_ours else _INK}"'
        paint = f'fill="{_OURS}"' if who.is_ours else f'fill="{_THEIRS}" fill-opacity="0.6"'
        yield _text(x, top + 12, label, ink)
        yield f'<rect x="{left}" y="{top}" width="{max(width, 1):.1f}" height="15" rx="2" {paint}/>'
        least, most = (left + pick(bar.samples) * scale for pick in (min, max))
        yield f'<path d="M{least:.1f} {top + 7.5}H{most:.1f}" stroke="{_INK}" stroke-width="1.5"/>'
        yield _text(round(most) + 6, top + 12, number(bar.median), ink)


def _text(x: int, y: int, text: str, attributes: str) -> str:
    return f'<text x="{x}" y="{y}" {attributes}>{escape(text)}</text>'
