"""Advertising and browsing, with python-zeroconf."""

import asyncio
import secrets
from dataclasses import dataclass, field

from zeroconf import IPVersion, ServiceStateChange, Zeroconf
from zeroconf.asyncio import AsyncServiceBrowser, AsyncServiceInfo, AsyncZeroconf

from .events import report

SERVICE = "earshot"
_TYPE = f"_{SERVICE}._tcp.local."


@dataclass(frozen=True)
class Advertisement:
    host: str
    port: int
    txt: dict[str, str] = field(hash=False)


class Discovery:
    def __init__(self, own: Advertisement) -> None:
        self._own = own
        self._zeroconf = AsyncZeroconf([own.host])
        self._found: dict[str, Advertisement] = {}
        self._changed = asyncio.Condition()
        self._lookups: set[asyncio.Task[None]] = set()

    async def start(self) -> None:
        label = secrets.token_hex(8)
        service = AsyncServiceInfo(
            _TYPE,
            f"{label}.{_TYPE}",
            port=self._own.port,
            properties=self._own.txt,
            server=f"{label}.local.",
            parsed_addresses=[self._own.host],
        )
        # A random label needs no probing.
        await self._zeroconf.async_register_service(service, cooperating_responders=True)
        self._browser = AsyncServiceBrowser(self._zeroconf.zeroconf, _TYPE, [self._on_change])

    async def stop(self) -> None:
        await self._browser.async_cancel()
        await self._zeroconf.async_close()

    async def find(self, name_or_host: str) -> list[Advertisement]:
        """Waits until there is at least one."""

        def matches() -> list[Advertisement]:
            found = self._found.values()
            return [each for each in found if name_or_host in (each.host, each.txt.get("es.n"))]

        async with self._changed:
            return await self._changed.wait_for(matches)

    def _on_change(
        self, zeroconf: Zeroconf, service_type: str, name: str, state_change: ServiceStateChange
    ) -> None:
        if state_change is not ServiceStateChange.Removed:
            lookup = asyncio.create_task(self._look_up(name))
            self._lookups.add(lookup)
            lookup.add_done_callback(self._lookups.discard)
        else:
            self._found.pop(name, None)

    async def _look_up(self, name: str) -> None:
        info = await self._zeroconf.async_get_service_info(_TYPE, name)
        hosts = info.parsed_addresses(IPVersion.V4Only) if info else []
        if not (info and info.port and hosts):
            return
        txt = {key.decode(): (value or b"").decode() for key, value in info.properties.items()}
        found = Advertisement(hosts[0], info.port, txt)
        if "es.id" in txt and found not in (self._own, self._found.get(name)):
            self._found[name] = found
            report("found", port=found.port, txt=txt)
            async with self._changed:
                self._changed.notify_all()
