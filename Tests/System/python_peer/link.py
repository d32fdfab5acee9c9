"""Delivery over one link: positions, windows, reservations and goodbyes."""

import asyncio

from .connection import Connection
from .events import report
from .frames import (
    DEFINED_TYPES,
    HEADER_SIZE,
    MAX_BODY_SIZE,
    OPTIONAL,
    SEQUENCED,
    TEXT_FORMAT,
    Frame,
    ProtocolError,
    Reason,
    Type,
    encode,
    number,
    text,
)

WINDOW = 1 << 20
OVERHEAD = 64
SILENCE = 5


def charge_of(size: int) -> int:
    return size + OVERHEAD if size + OVERHEAD <= WINDOW else 0


class Link:
    def __init__(self, link_id: bytes, connection: Connection) -> None:
        self.id = link_id
        self.connection = connection
        self.connection_number = 0
        self.has_ended = False
        self._is_leaving = False
        self._changed = asyncio.Event()
        # Our direction.
        self._acknowledged = 0
        self._unacknowledged = bytearray()
        self._charge_sent = self._charge_confirmed = self._confirmed = 0
        self._reservation = self._granted = 0
        # Theirs.
        self.received = 0
        self._taken = self._taken_charge = 0
        self._format, self._size, self._content = "", 0, bytearray()

    async def send_text(self, message: str) -> None:
        """One call at a time, since the pieces of two messages must not mix."""
        content = message.encode()
        charge, reservation = charge_of(len(content)), 0
        if not charge:
            reservation = self._reservation = self._reservation + 1
            self.send(Type.RESERVE, number(reservation, 4), number(len(content), 4))
        while (
            self._granted < reservation
            or self._charge_sent + charge > self._charge_confirmed + WINDOW
        ):
            self._changed.clear()
            await self._changed.wait()
        self._charge_sent += charge
        if len(TEXT_FORMAT + content) <= MAX_BODY_SIZE:
            self.send(Type.MESSAGE, TEXT_FORMAT, content)
            return
        self.send(Type.MESSAGE_START, TEXT_FORMAT, number(len(content), 4), number(reservation, 4))
        for start in range(0, len(content), MAX_BODY_SIZE):
            self.send(Type.PIECE, content[start : start + MAX_BODY_SIZE])

    def send(self, frame_type: int, *fields: bytes) -> None:
        """Sends a sequenced frame, and keeps it for a replay."""
        frame = encode(frame_type, *fields)
        self._unacknowledged += frame
        self.connection.write(frame)

    def acknowledge(self) -> None:
        totals = (self.received, self._taken, self._taken_charge)
        self.connection.send(Type.ACKNOWLEDGE, *(number(total, 8) for total in totals))

    def leave(self, reason: Reason = Reason.LEFT) -> None:
        self._is_leaving = True
        self.connection.send(Type.GOODBYE, number(reason, 1), text(""), number(self._taken, 8))

    def attach(self, connection: Connection, connection_number: int, received: int) -> None:
        """Moves to a new connection, and replays what the other side has not received."""
        self.connection.close()
        self.connection, self.connection_number = connection, connection_number
        self._forget_up_to(received)
        connection.send(Type.ATTACH, number(connection_number, 8), number(self._acknowledged, 8))
        connection.write(bytes(self._unacknowledged))

    async def read(self, connection: Connection, position: int) -> None:
        """Reads frames that start at `position`, until the link ends or the connection fails."""
        while not self.has_ended:
            frame = await connection.receive(SILENCE)
            if frame.type not in DEFINED_TYPES and not frame.type & OPTIONAL:
                self.leave(Reason.VIOLATION)
            elif frame.type == Type.ATTACH:
                _connection_number, position = frame.number(8), frame.number(8)
            elif not frame.type & SEQUENCED:
                self._on_control(frame)
            else:
                position += HEADER_SIZE + len(frame.body)
                if position > self.received:
                    self.received = position
                    self._on_sequenced(frame)
                    self.acknowledge()

    def _on_control(self, frame: Frame) -> None:
        if frame.type == Type.ACKNOWLEDGE:
            self._forget_up_to(frame.number(8))
            self._confirm(frame.number(8))
            self._charge_confirmed = frame.number(8)
            self._changed.set()
        elif frame.type == Type.GOODBYE:
            reason, explanation = frame.number(1), frame.text()
            self._confirm(frame.number(8))
            if not self._is_leaving:
                self.leave(Reason.OTHER)
            self.has_ended = True
            report("left", reason=reason, text=explanation)

    def _on_sequenced(self, frame: Frame) -> None:
        if frame.type == Type.MESSAGE:
            self._deliver(frame.format(), frame.rest())
        elif frame.type == Type.MESSAGE_START:
            self._format, self._size, self._content = frame.format(), frame.number(4), bytearray()
        elif frame.type == Type.PIECE:
            self._content += frame.rest()
            if len(self._content) == self._size:
                self._deliver(self._format, bytes(self._content))
        elif frame.type == Type.RESERVE:
            report("reserved")
            self.send(Type.GRANT, frame.take(4))
        elif frame.type == Type.GRANT:
            self._granted = frame.number(4)
            self._changed.set()
        elif frame.type == Type.OPEN:
            self.send(Type.CLOSE, frame.take(8), number(Reason.NOT_LISTENING, 1), text(""))

    def _deliver(self, content_format: str, content: bytes) -> None:
        report("message", format=content_format, text=content.decode(errors="replace"))
        self._taken += 1
        self._taken_charge += charge_of(len(content))

    def _confirm(self, taken: int) -> None:
        if taken > self._confirmed:
            self._confirmed = taken
            report("confirmed", count=taken, unacknowledged=len(self._unacknowledged))

    def _forget_up_to(self, position: int) -> None:
        if position > self._acknowledged + len(self._unacknowledged):
            raise ProtocolError("more was acknowledged than sent")
        if position > self._acknowledged:
            del self._unacknowledged[: position - self._acknowledged]
            self._acknowledged = position
