"""A measured quantity, and how it is shown."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    label: str
    unit: str
    samples: Sequence[float]
    decimals: int = 0

    @classmethod
    def of_seconds(cls, label: str, samples: Sequence[float]) -> "Figure":
        return cls(label, "ms", [sample * 1000 for sample in samples])

    @classmethod
    def of_bytes(cls, label: str, samples: Sequence[int]) -> "Figure":
        return cls(label, "MiB", [sample / (1 << 20) for sample in samples], decimals=1)

    def __str__(self) -> str:
        median = f"{self._show(statistics.median(self.samples)):>8} {self.unit}"
        spread = f"{self._show(min(self.samples))} to {self._show(max(self.samples))}"
        return f"{self.label:<58}{median:<18}{spread}, n={len(self.samples)}"

    def _show(self, value: float) -> str:
        return f"{value:,.{self.decimals}f}"
