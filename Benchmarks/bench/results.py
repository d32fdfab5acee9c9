"""Runs a row's trials in turns, and judges its goals."""

import statistics
from dataclasses import dataclass

from .model import Contender, Goal, Metric, Row


@dataclass(frozen=True)
class Series:
    contender: Contender
    metric: Metric
    samples: list[float]  # One for each run, in the metric's unit.

    @property
    def median(self) -> float:
        return statistics.median(self.samples)


@dataclass(frozen=True)
class Verdict:
    goal: Goal
    rival: Contender
    ratio: float  # Of the medians.
    ratios: list[float]  # Within each run.

    @property
    def is_met(self) -> bool:
        return self.goal.bound.holds(self.ratio, self.goal.limit)


@dataclass(frozen=True)
class Result:
    name: str
    row: Row
    series: list[Series]
    verdicts: list[Verdict]
    seconds: float


def take_samples(row: Row, runs: int) -> list[Series]:
    """Each run starts with the next trial, so that none always follows the same disturbance."""
    taken: list[dict[tuple[Contender, Metric], list[float]]] = [{} for _ in row.trials]
    for run in range(runs):
        for turn in range(len(row.trials)):
            index = (run + turn) % len(row.trials)
            for contender, metric, value in row.trials[index]():
                taken[index].setdefault((contender, metric), []).append(value / metric.size)
    return [Series(*key, samples) for trial in taken for key, samples in trial.items()]


def judge(goal: Goal, series: list[Series]) -> Verdict:
    by_contender = {each.contender: each for each in series if each.metric == goal.metric}
    ours = by_contender[goal.subject]
    best = max if goal.metric.more_is_better else min
    rival = best((by_contender[other] for other in goal.others), key=lambda each: each.median)
    ratios = [_ratio(*pair) for pair in zip(ours.samples, rival.samples, strict=True)]
    return Verdict(goal, rival.contender, _ratio(ours.median, rival.median), ratios)


def _ratio(ours: float, theirs: float) -> float:
    # With very few bytes, iperf3 can end before its receiver has counted any.
    return ours / max(theirs, 1e-9)
