"""The JSON lines that a program writes, one event each."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Event:
    fields: Mapping[str, Any]
    time: float  # On arrival, by time.monotonic().

    @property
    def name(self) -> str:
        return str(self.fields["event"])

    def __getitem__(self, field: str) -> Any:
        return self.fields[field]

    def matches(self, name: str, fields: Mapping[str, object]) -> bool:
        return self.name == name and _includes(self.fields, fields)


class EventLog:
    """Collects the events in a byte stream, and passes over every other line."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self._untaken: dict[str, list[Event]] = {}
        self._partial_line = bytearray()

    def feed(self, data: bytes, time: float) -> None:
        self._partial_line += data
        if b"\n" not in data:
            return
        *lines, self._partial_line = self._partial_line.split(b"\n")
        for line in lines:
            if event := _parse(line, time):
                self.events.append(event)
                self._untaken.setdefault(event.name, []).append(event)

    def take(self, name: str, fields: Mapping[str, object]) -> Event | None:
        """The oldest matching event that no earlier call has returned."""
        candidates = self._untaken.get(name, [])
        for index, event in enumerate(candidates):
            if event.matches(name, fields):
                return candidates.pop(index)
        return None


def _parse(line: bytearray, time: float) -> Event | None:
    if not line.startswith(b"{"):
        return None
    try:
        fields = json.loads(line)
    except ValueError:
        return None
    return Event(fields, time) if "event" in fields else None


def _includes(actual: object, wanted: object) -> bool:
    """Equality, except that objects may have more fields than the wanted ones."""
    if isinstance(actual, Mapping) and isinstance(wanted, Mapping):
        return all(key in actual and _includes(actual[key], wanted[key]) for key in wanted)
    return actual == wanted
