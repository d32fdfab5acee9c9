"""Dialling, listening, joining and resuming, for a chat with one other member."""

import asyncio
import secrets
import socket
import time
from collections.abc import Coroutine
from dataclasses import dataclass

from .certificates import Certificates
from .connection import FAILURES, Connection
from .discovery import SERVICE, Advertisement, Discovery
from .events import report
from .frames import NO_ADDRESSES, NO_ID, Frame, ProtocolError, Reason, Type, blob, number, text
from .identity import Identity
from .link import Link

PURPOSE = "chat"
INVITATION_TIMEOUT = 30
GRACE_PERIOD = 180
NO_FLAGS = b"\x00"


@dataclass
class Settings:
    name: str
    host: str
    identity: Identity
    declines: bool
    # The rest let a test play a later version.
    alpn: str
    version: str
    trailer: bytes


class Node:
    def __init__(self, settings: Settings) -> None:
        self.link: Link | None = None
        self._settings = settings
        self._identity = settings.identity
        self._instance = secrets.token_bytes(16)
        self._session = secrets.token_bytes(16)
        self._start_time = time.monotonic()
        self._tasks: set[asyncio.Task[None]] = set()
        self._listener = socket.create_server((settings.host, 0))
        self._listener.setblocking(False)
        self.port: int = self._listener.getsockname()[1]
        txt = {
            "es.v": settings.version,
            "es.id": self._identity.peer_id.hex(),
            "es.in": self._instance.hex(),
            "es.n": settings.name,
            PURPOSE: "1",
            "since": str(time.time_ns() // 1_000_000),
        }
        self.discovery = Discovery(Advertisement(settings.host, self.port, txt))
        self._certificates = Certificates(self._identity, self.discovery)

    async def start(self) -> None:
        self.spawn(self._listen())
        self.spawn(self._keep_alive())
        await self.discovery.start()

    def spawn(self, work: Coroutine[None, None, None]) -> None:
        async def run() -> None:
            try:
                await work
            except FAILURES as error:
                report("failed", why=str(error) or type(error).__name__)

        task = asyncio.create_task(run())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def invite(self, name: str) -> None:
        found = (await self.discovery.find(name))[0]
        connection = await self._dial(found.host, found.port, bytes.fromhex(found.txt["es.id"]))
        link_id = secrets.token_bytes(16)
        timeout = number(INVITATION_TIMEOUT * 1000, 4)
        connection.send(
            Type.INVITE, self._session, link_id, NO_FLAGS, timeout, NO_ID, text(PURPOSE), blob(b"")
        )
        await connection.expect(Type.ACCEPT, INVITATION_TIMEOUT)
        await self._join(connection, link_id)

    async def _dial(self, host: str, port: int, peer_id: bytes) -> Connection:
        context = self._identity.dialling_context(self._settings.alpn)
        connection = await Connection.dial(host, port, context)
        if connection.peer_id != peer_id:
            connection.close()
            raise ProtocolError("the key is not that of the peer ID")
        self._send_hello(connection)
        await self._receive_hello(connection)
        return connection

    async def _listen(self) -> None:
        while True:
            accepted, (host, _) = await asyncio.get_running_loop().sock_accept(self._listener)
            self.spawn(self._answer(accepted, host))

    async def _answer(self, accepted: socket.socket, host: str) -> None:
        # The dialler's handshake waits meanwhile.
        certificates = await self._certificates.at(host)
        context = self._identity.listening_context(self._settings.alpn, certificates)
        connection = await Connection.answer(accepted, context)
        try:
            await self._receive_hello(connection)
            self._send_hello(connection)
            request = await connection.receive()
            while request.type == Type.PING:
                connection.send(Type.PONG, request.take(8))
                request = await connection.receive()
            if request.type == Type.INVITE:
                await self._on_invite(connection, request)
            elif request.type == Type.RESUME:
                await self._on_resume(connection, request)
            else:
                _refuse(connection, Reason.NOT_LISTENING)
        finally:
            connection.close()

    def _send_hello(self, connection: Connection) -> None:
        connection.trailer = self._settings.trailer
        uptime = int((time.monotonic() - self._start_time) * 1000)
        connection.send(
            Type.HELLO,
            *(self._instance, number(uptime, 8), number(self.port, 2)),
            *(text(self._settings.name), text(SERVICE), blob(self._settings.trailer)),
        )

    async def _receive_hello(self, connection: Connection) -> None:
        # `ssl` completes a handshake in which no ALPN name was agreed.
        if connection.alpn != self._settings.alpn:
            connection.close()
            raise ProtocolError("no version in common")
        hello = await connection.expect(Type.HELLO)
        connection.instance, _uptime = hello.id(), hello.number(8)
        connection.port, connection.name = hello.number(2), hello.text()
        if hello.text() != SERVICE:
            raise ProtocolError("the hello is for another service")

    async def _on_invite(self, connection: Connection, invite: Frame) -> None:
        _session, link_id = invite.id(), invite.id()
        _flags, _timeout, _introduced_to = invite.number(1), invite.number(4), invite.id()
        if invite.text() != PURPOSE:
            _refuse(connection, Reason.NOT_LISTENING)
        elif self._settings.declines or self.link:
            _refuse(connection, Reason.DECLINED)
        else:
            connection.send(Type.ACCEPT, self._session, NO_FLAGS)
            await self._join(connection, link_id)

    def _is_chooser(self, other: Connection) -> bool:
        return self._identity.peer_id + self._instance < other.node

    async def _join(self, connection: Connection, link_id: bytes) -> None:
        if self._is_chooser(connection):
            await connection.expect(Type.READY)
            if self.link:
                _refuse(connection, Reason.DUPLICATE)
                return
            connection.send(Type.JOIN, NO_ADDRESSES)
        else:
            held = [self.link.id] if self.link else []
            existing = held[0] if held else NO_ID
            connection.send(Type.READY, existing, number(len(held), 2), *held, NO_ADDRESSES)
            await connection.expect(Type.JOIN)
        self.link = Link(link_id, connection)
        report("joined", id=connection.peer_id.hex(), name=connection.name)
        await self._carry(self.link, connection, position=0)

    async def _carry(self, link: Link, connection: Connection, position: int) -> None:
        try:
            await link.read(connection, position)
            self.link = None
        except FAILURES:
            if link.connection is connection:
                report("interrupted")
                self.spawn(self._redial(link, connection))
        finally:
            connection.close()

    async def _keep_alive(self) -> None:
        while True:
            await asyncio.sleep(1)
            if self.link:
                self.link.acknowledge()

    async def _redial(self, link: Link, lost: Connection) -> None:
        async def attempt() -> None:
            connection = await self._dial(lost.host, lost.port, lost.peer_id)
            connection.send(Type.RESUME, link.id, number(link.received, 8))
            answer = await connection.expect(Type.RESUME)
            _link_id, received = answer.id(), answer.number(8)
            await self._attach(link, connection, received)

        for _ in range(GRACE_PERIOD):
            self.spawn(attempt())
            await asyncio.sleep(1)
            if link.connection is not lost:
                return
        self.link = None

    async def _on_resume(self, connection: Connection, resume: Frame) -> None:
        link, link_id, received = self.link, resume.id(), resume.number(8)
        if not link or link.id != link_id or link.connection.node != connection.node:
            _refuse(connection, Reason.UNKNOWN_LINK)
            return
        connection.send(Type.RESUME, link.id, number(link.received, 8))
        await self._attach(link, connection, received)

    async def _attach(self, link: Link, connection: Connection, received: int) -> None:
        if self._is_chooser(connection):
            # The answering `attach` comes as the link's first frame, and gives the position.
            connection_number, position = link.connection_number + 1, 0
        else:
            attach = await connection.expect(Type.ATTACH)
            connection_number, position = attach.number(8), attach.number(8)
        if connection_number <= link.connection_number:
            connection.close()
            return
        link.attach(connection, connection_number, received)
        report("resumed")
        await self._carry(link, connection, position)


def _refuse(connection: Connection, reason: Reason) -> None:
    connection.send(Type.REFUSE, number(reason, 1), text(""))
    connection.close()
