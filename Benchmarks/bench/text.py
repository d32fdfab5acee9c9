"""Results as text."""

from collections.abc import Sequence

from .results import Result, Verdict


def number(value: float) -> str:
    """At least three digits, and no exponent."""
    return f"{value:,.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f}"


def amount(size: int) -> str:
    for unit, bits in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if size >= 1 << bits:
            return f"{size / (1 << bits):.4g} {unit}"
    return f"{size} bytes"


def describe(result: Result) -> str:
    names = max(len(series.contender.name) for series in result.series) + 1
    lines = [f"{result.row.title}: {result.row.size}  [{result.name}, {result.seconds:.0f} s]"]
    metrics = list(dict.fromkeys(series.metric for series in result.series))
    width = max(len(metric.name) for metric in metrics)
    for metric in metrics:
        lines += [
            f"  {metric.name:<{width}}  {series.contender.name:<{names}}{number(series.median):>8}"
            f" {metric.unit:<11}{_spread(series.samples):<20}{series.contender.caveat}".rstrip()
            for series in result.series
            if series.metric == metric
        ]
    return "\n".join(lines + [f"  {_verdict(verdict)}" for verdict in result.verdicts])


def summarize(results: Sequence[Result]) -> str:
    verdicts = [(result.name, verdict.is_met) for result in results for verdict in result.verdicts]
    missed = dict.fromkeys(name for name, is_met in verdicts if not is_met)
    summary = f"Goals met: {sum(is_met for _, is_met in verdicts)} of {len(verdicts)}."
    return f"{summary} Missed in: {', '.join(missed)}." if missed else summary


def _verdict(verdict: Verdict) -> str:
    goal = verdict.goal
    return (
        f"{'met' if verdict.is_met else 'MISSED':<7}"
        f"{goal.subject.name} / {verdict.rival.name}, {goal.metric.name}:"
        f" {verdict.ratio:.3f} {_spread(verdict.ratios)};"
        f" goal {goal.bound.value} {goal.limit:g}"
    )


def _spread(values: Sequence[float]) -> str:
    return f"({number(min(values))} to {number(max(values))})"
