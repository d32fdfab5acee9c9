"""One TLS connection that carries frames."""

import asyncio
import socket
import ssl

from .frames import OPTIONAL, SEQUENCED, Frame, ProtocolError, Type, encode
from .identity import peer_id_of

# All the ways in which a connection ends early.
FAILURES = (OSError, EOFError, asyncio.TimeoutError, ProtocolError)
STEP_TIMEOUT = 10


class Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        tls: ssl.SSLObject = writer.get_extra_info("ssl_object")
        self.alpn = tls.selected_alpn_protocol()
        self.certificate = tls.getpeercert(binary_form=True) or b""
        self.peer_id = peer_id_of(self.certificate)
        # From the other side's hello.
        self.instance = b""
        self.name = ""
        self.port = 0
        self.host: str = writer.get_extra_info("peername")[0]
        # What a later revision might add after the last field of a frame.
        self.trailer = b""

    @property
    def node(self) -> bytes:
        return self.peer_id + self.instance

    @classmethod
    async def dial(cls, host: str, port: int, context: ssl.SSLContext) -> "Connection":
        opening = asyncio.open_connection(host, port, ssl=context)
        return cls(*await asyncio.wait_for(opening, STEP_TIMEOUT))

    @classmethod
    async def answer(cls, accepted: socket.socket, context: ssl.SSLContext) -> "Connection":
        loop = asyncio.get_running_loop()
        reader = asyncio.StreamReader()
        protocol = asyncio.StreamReaderProtocol(reader)
        transport, _ = await loop.connect_accepted_socket(
            lambda: protocol, accepted, ssl=context, ssl_handshake_timeout=STEP_TIMEOUT
        )
        return cls(reader, asyncio.StreamWriter(transport, protocol, reader, loop))

    def write(self, frames: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(frames)

    def send(self, frame_type: int, *fields: bytes) -> None:
        if self.trailer:
            self.write(encode(OPTIONAL | 0x3F, self.trailer))
        self.write(encode(frame_type, *fields, self.trailer))

    async def receive(self, timeout: float = STEP_TIMEOUT) -> Frame:
        """Skips optional frames, except sequenced ones: a link has to count their bytes."""
        while True:
            frame = await asyncio.wait_for(self._read_frame(), timeout)
            if frame.type == Type.REFUSE:
                raise ProtocolError(f"refused with reason {frame.number(1)}")
            if frame.type & SEQUENCED or not frame.type & OPTIONAL:
                return frame

    async def expect(self, frame_type: Type, timeout: float = STEP_TIMEOUT) -> Frame:
        frame = await self.receive(timeout)
        if frame.type != frame_type:
            raise ProtocolError(f"frame {frame.type:02X} came in place of {frame_type.name}")
        return frame

    def close(self) -> None:
        self._writer.close()

    async def _read_frame(self) -> Frame:
        frame_type, high, low = await self._reader.readexactly(3)
        return Frame(frame_type, await self._reader.readexactly(high << 8 | low))
