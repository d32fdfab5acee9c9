"""Records the packets that hosts put on a network."""

import select
import socket
import struct
import threading
import time
from dataclasses import dataclass

from .errors import RigError
from .network import BRIDGE, Network

_ALL_PROTOCOLS = 0x0003
_SOL_PACKET = 263
_PACKET_STATISTICS = 6
_PACKET_IGNORE_OUTGOING = 23
_LARGEST_FRAME = 1 << 17  # TCP hands a veth many segments as one frame.
_KERNEL_BUFFER_BYTES = 1 << 25

_ETHERNET_HEADER_BYTES = 14
_IPV6_HEADER_BYTES = 40
_IPV4, _IPV6 = b"\x08\x00", b"\x86\xdd"
_MDNS_PORT = 5353


@dataclass(frozen=True)
class Packet:
    frame: bytes
    bridge_port: str  # The sender's `Interface.port`.
    time: float  # By time.monotonic().

    @property
    def is_mdns(self) -> bool:
        """Whether it is UDP from or to port 5353. A fragmented message counts once."""
        kind, ip = self.frame[12:_ETHERNET_HEADER_BYTES], self.frame[_ETHERNET_HEADER_BYTES:]
        if kind == _IPV4:
            is_later_fragment = int.from_bytes(ip[6:8], "big") & 0x1FFF != 0
            if is_later_fragment:
                return False
            protocol, payload = ip[9], ip[(ip[0] & 0x0F) * 4 :]
        elif kind == _IPV6:
            protocol, payload = ip[6], ip[_IPV6_HEADER_BYTES:]
            if protocol == socket.IPPROTO_FRAGMENT and int.from_bytes(payload[2:4], "big") < 8:
                protocol, payload = payload[0], payload[8:]
        else:
            return False
        return protocol == socket.IPPROTO_UDP and _MDNS_PORT in struct.unpack_from("!HH", payload)


class Capture:
    """In a `with` statement, records each packet once, as it was sent, before any fault drops it.

    An incomplete capture is an error, since it could not show that something was never sent.
    """

    def __init__(self, network: Network, *, max_bytes: int = 64 << 20) -> None:
        self.packets: list[Packet] = []
        self._network = network
        self._max_bytes = max_bytes
        self._bytes_seen = 0

    def __enter__(self) -> "Capture":
        self._socket = self._network.namespace.call(_open_packet_socket)
        self._stop_notice, self._stopper = socket.socketpair()
        self._thread = threading.Thread(target=self._record, name="capture", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, exception_type: object, *details: object) -> None:
        with self._socket, self._stop_notice:
            self._stopper.close()
            self._thread.join()
            statistics = self._socket.getsockopt(_SOL_PACKET, _PACKET_STATISTICS, 8)
        _, missed = struct.unpack("II", statistics)
        if exception_type is not None:
            return
        if self._bytes_seen > self._max_bytes:
            raise RigError(f"The capture outgrew its {self._max_bytes} bytes.")
        if missed:
            raise RigError(f"The capture missed {missed} packets. Limit the rate of the traffic.")

    @property
    def mdns_count(self) -> int:
        return sum(packet.is_mdns for packet in self.packets)

    def contains(self, data: bytes) -> bool:
        """Whether any one packet holds these bytes."""
        return any(data in packet.frame for packet in self.packets)

    def _record(self) -> None:
        sources = select.poll()
        sources.register(self._socket, select.POLLIN)
        sources.register(self._stop_notice, select.POLLIN)
        # Packets go before the notice to stop, so that the last ones are kept.
        while self._bytes_seen <= self._max_bytes and self._socket.fileno() in dict(sources.poll()):
            frame, (device, *_) = self._socket.recvfrom(_LARGEST_FRAME)
            if device != BRIDGE:  # The bridge gets its own copy of each multicast packet.
                self._bytes_seen += len(frame)
                self.packets.append(Packet(frame, device, time.monotonic()))


def _open_packet_socket() -> socket.socket:
    opened = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(_ALL_PROTOCOLS))
    opened.setsockopt(_SOL_PACKET, _PACKET_IGNORE_OUTGOING, 1)
    opened.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _KERNEL_BUFFER_BYTES)
    return opened
