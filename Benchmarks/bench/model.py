"""What a row of the benchmark is: trials that give samples, and goals that compare them."""

import enum
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Metric:
    name: str
    unit: str
    size: float = 1  # Of the unit, in seconds, bytes or things.
    more_is_better: bool = False


ROUND_TRIP = Metric("median", "µs", 1e-6)
ROUND_TRIP_P99 = Metric("p99", "µs", 1e-6)
PING = Metric("median", "ms", 1e-3)
PING_P99 = Metric("p99", "ms", 1e-3)
MESSAGE_RATE = Metric("rate", "thousand/s", 1e3, more_is_better=True)
THROUGHPUT = Metric("rate", "MB/s", 1e6, more_is_better=True)
TIME = Metric("time", "ms", 1e-3)


@dataclass(frozen=True)
class Contender:
    name: str
    caveat: str = ""  # Whatever makes its figure not quite comparable.

    @property
    def is_ours(self) -> bool:
        return self.name.startswith("Earshot")


Sample = tuple[Contender, Metric, float]
Trial = Callable[[], Iterable[Sample]]


class Bound(enum.Enum):
    AT_MOST = "at most"
    BELOW = "below"
    AT_LEAST = "at least"

    def holds(self, ratio: float, limit: float) -> bool:
        if self is Bound.AT_LEAST:
            return ratio >= limit
        return ratio < limit if self is Bound.BELOW else ratio <= limit


@dataclass(frozen=True)
class Goal:
    """A bound on the subject's figure, over that of the best of the others."""

    metric: Metric
    subject: Contender
    others: Sequence[Contender]
    bound: Bound
    limit: float


@dataclass(frozen=True)
class Row:
    title: str
    size: str
    trials: Sequence[Trial]
    goals: Sequence[Goal] = ()
    charted: Metric | None = None


@dataclass(frozen=True)
class Sizes:
    runs: int
    round_trips: int
    messages: int
    stream_bytes: int
    file_bytes: int
    limited_seconds: float
    small_files: int
    loaded_pings: int
    meshes: tuple[int, ...]
    # The smaller side of each ten-times row.
    base_members: int
    base_files: int
    base_bytes: int
    # A receiver has this long to itself before the first sender starts.
    settling_seconds: float


FULL = Sizes(
    runs=5,
    round_trips=10_000,
    messages=1_000_000,
    stream_bytes=1 << 30,
    file_bytes=1 << 30,
    limited_seconds=3,
    small_files=10_000,
    loaded_pings=100,
    meshes=(8, 32),
    base_members=10,
    base_files=5_000,
    base_bytes=100 << 20,
    settling_seconds=1,
)
QUICK = Sizes(
    runs=2,
    round_trips=2_000,
    messages=200_000,
    stream_bytes=64 << 20,
    file_bytes=64 << 20,
    limited_seconds=0.3,
    small_files=1_000,
    loaded_pings=15,
    meshes=(8,),
    base_members=2,
    base_files=200,
    base_bytes=8 << 20,
    settling_seconds=0.3,
)
SMOKE = Sizes(
    runs=1,
    round_trips=20,
    messages=200,
    stream_bytes=1 << 20,
    file_bytes=1 << 20,
    limited_seconds=0.05,
    small_files=10,
    loaded_pings=2,
    meshes=(3,),
    base_members=2,
    base_files=2,
    base_bytes=100 << 10,
    settling_seconds=0,
)
