"""Results as JSON."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import datetime, timezone

from .machine import Machine
from .results import Result, Series, Verdict


def as_json(
    machine: Machine, results: Sequence[Result], failures: Mapping[str, str], *, is_indicative: bool
) -> str:
    record = {
        "date": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "indicative": is_indicative,
        "machine": asdict(machine),
        "rows": [_row(result) for result in results],
        "failures": failures,
    }
    return json.dumps(record, indent=2, ensure_ascii=False) + "\n"


def _row(result: Result) -> dict[str, object]:
    return {
        "name": result.name,
        "title": result.row.title,
        "size": result.row.size,
        "figures": [_figure(series) for series in result.series],
        "goals": [_goal(verdict) for verdict in result.verdicts],
    }


def _figure(series: Series) -> dict[str, object]:
    return {
        "contender": series.contender.name,
        "caveat": series.contender.caveat,
        "metric": series.metric.name,
        "unit": series.metric.unit,
        "median": series.median,
        "samples": series.samples,
    }


def _goal(verdict: Verdict) -> dict[str, object]:
    return {
        "subject": verdict.goal.subject.name,
        "rival": verdict.rival.name,
        "metric": verdict.goal.metric.name,
        "bound": verdict.goal.bound.value,
        "limit": verdict.goal.limit,
        "ratio": verdict.ratio,
        "ratios": verdict.ratios,
        "met": verdict.is_met,
    }
