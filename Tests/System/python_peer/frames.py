"""Frames, and the fields in their bodies."""

from dataclasses import dataclass
from enum import IntEnum

HEADER_SIZE = 3
MAX_BODY_SIZE = 0xFFFF
OPTIONAL = 0x80
SEQUENCED = 0x40
DEFINED_TYPES = {*range(0x01, 0x17), *range(0x40, 0x4F)}
NO_ID = bytes(16)
NO_ADDRESSES = b"\x00"
TEXT_FORMAT = b"\x01"


class Type(IntEnum):
    HELLO = 0x01
    REFUSE = 0x02
    INVITE = 0x04
    ACCEPT = 0x05
    READY = 0x06
    JOIN = 0x07
    RESUME = 0x08
    ATTACH = 0x09
    ACKNOWLEDGE = 0x0A
    GOODBYE = 0x0B
    PING = 0x0D
    PONG = 0x0E
    MESSAGE = 0x40
    MESSAGE_START = 0x41
    PIECE = 0x42
    RESERVE = 0x43
    GRANT = 0x44
    OPEN = 0x49
    CLOSE = 0x4D


class Reason(IntEnum):
    OTHER = 0
    DECLINED = 1
    NOT_LISTENING = 3
    DUPLICATE = 10
    UNKNOWN_LINK = 12
    VIOLATION = 13
    LEFT = 14


class ProtocolError(Exception):
    """The other side refused, or did what the protocol does not allow."""


def number(value: int, size: int) -> bytes:
    return value.to_bytes(size, "big")


def text(value: str) -> bytes:
    encoded = value.encode()
    return number(len(encoded), 1) + encoded


def blob(value: bytes) -> bytes:
    return number(len(value), 2) + value


def encode(frame_type: int, *fields: bytes) -> bytes:
    return number(frame_type, 1) + blob(b"".join(fields))


@dataclass
class Frame:
    """A received frame, read field by field. What is never read is ignored."""

    type: int
    body: bytes
    offset: int = 0

    def take(self, size: int) -> bytes:
        if self.offset + size > len(self.body):
            raise ProtocolError(f"frame {self.type:02X} is too short")
        self.offset += size
        return self.body[self.offset - size : self.offset]

    def rest(self) -> bytes:
        return self.take(len(self.body) - self.offset)

    def id(self) -> bytes:
        return self.take(16)

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size), "big")

    def text(self) -> str:
        return self.take(self.number(1)).decode()

    def format(self) -> str:
        tag = self.number(1)
        return f"json:{self.text()}" if tag == 2 else "text" if tag == 1 else "bytes"
