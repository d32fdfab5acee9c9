"""A listener's way round `ssl`, which takes only client certificates that it knows beforehand.

It dials the nodes that the caller's host advertises, to see theirs. So a hidden node cannot call.
"""

import asyncio
import contextlib

from .connection import FAILURES, Connection
from .discovery import Advertisement, Discovery
from .identity import ALPN, Identity

# Well within the caller's limit for a handshake. Without it, two of us would wait for each other.
_PATIENCE = 3


class Certificates:
    def __init__(self, identity: Identity, discovery: Discovery) -> None:
        self._identity = identity
        self._discovery = discovery
        self._fetches: dict[Advertisement, asyncio.Task[bytes | None]] = {}

    async def at(self, host: str) -> list[bytes]:
        with contextlib.suppress(asyncio.TimeoutError):
            await asyncio.wait_for(self._fetch_all(host), _PATIENCE)
        results = [fetch.result() for fetch in self._fetches.values() if fetch.done()]
        return [certificate for certificate in results if certificate]

    async def _fetch_all(self, host: str) -> None:
        for found in await self._discovery.find(host):
            if found not in self._fetches:
                self._fetches[found] = asyncio.create_task(self._fetch(found))
        await asyncio.wait(self._fetches.values())

    async def _fetch(self, found: Advertisement) -> bytes | None:
        context = self._identity.dialling_context(ALPN)
        try:
            connection = await Connection.dial(found.host, found.port, context)
        except FAILURES:
            return None
        connection.close()
        return connection.certificate if connection.peer_id.hex() == found.txt["es.id"] else None
