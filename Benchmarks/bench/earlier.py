"""Runs a row with an earlier revision of Earshot too, so that a change shows within one run."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from unittest import mock

from .model import Bound, Contender, Goal, Row, Sample, Trial
from .results import Series

# Runs of one build differ by about this much, so a smaller change shows nothing.
_NOISE = 1.1


def beside(revision: str, row: Row) -> Row:
    return replace(row, trials=[_Pair(revision, trial) for trial in row.trials])


def goals_against(revision: str, series: list[Series]) -> list[Goal]:
    """No figure of ours has become worse."""
    measured = {each.contender for each in series}
    return [
        Goal(each.metric, each.contender, [earlier], Bound.AT_LEAST, round(1 / _NOISE, 2))
        if each.metric.more_is_better
        else Goal(each.metric, each.contender, [earlier], Bound.AT_MOST, _NOISE)
        for each in series
        if (earlier := _at(revision, each.contender)) in measured
    ]


def _at(revision: str, contender: Contender) -> Contender:
    return replace(contender, name=f"{contender.name} at {revision}")


class _Pair:
    """A trial and, if it measures Earshot, its twin. They take turns at going first."""

    def __init__(self, revision: str, trial: Trial) -> None:
        self._revision, self._trial = revision, trial
        self._is_twin_first = False

    def __call__(self) -> Iterator[Sample]:
        twins = self._run_twin() if self._is_twin_first else []
        samples = list(self._trial())
        if any(contender.is_ours for contender, _, _ in samples):
            twins = twins or self._run_twin()
            self._is_twin_first = not self._is_twin_first
        yield from samples + twins

    def _run_twin(self) -> list[Sample]:
        build = Path(os.environ["EARSHOT_EARLIER_BUILD"])
        programs = {"EARSHOT_BINARY": "earshot", "EARSHOT_BENCH_BINARY": "earshot-bench"}
        with mock.patch.dict(
            os.environ, {key: str(build / name) for key, name in programs.items()}
        ):
            return [
                (_at(self._revision, contender), metric, value)
                for contender, metric, value in self._trial()
                if contender.is_ours
            ]
