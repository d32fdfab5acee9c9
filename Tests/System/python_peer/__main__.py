"""Runs the peer until its input ends. It reports in JSON lines, and takes these lines:

invite NAME, say TEXT, frame TYPE BODY (a sequenced one, both in hex), leave
"""

import argparse
import asyncio
import sys
from pathlib import Path

from .events import report
from .identity import ALPN, Identity
from .node import Node, Settings


def parse_arguments() -> Settings:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("host", help="the IPv4 address of the one interface to use")
    parser.add_argument("identity", type=lambda folder: Identity(Path(folder)), help="a folder")
    parser.add_argument("--declines", action="store_true")
    parser.add_argument("--alpn", default=ALPN)
    parser.add_argument("--version", default="1", help="what to advertise as es.v")
    parser.add_argument(
        "--trailer",
        type=str.encode,
        default=b"",
        help="sent as the hello's extension, after fields, and in optional frames",
    )
    return Settings(**vars(parser.parse_args()))


async def main() -> None:
    node = Node(parse_arguments())
    await node.start()
    report("ready", port=node.port)
    while line := await asyncio.to_thread(sys.stdin.readline):
        command, _, argument = line.removesuffix("\n").partition(" ")
        if command == "invite":
            node.spawn(node.invite(argument))
        elif command == "say" and node.link:
            await node.link.send_text(argument)
        elif command == "frame" and node.link:
            frame = bytes.fromhex(argument)
            node.link.send(frame[0], frame[1:])
        elif command == "leave" and node.link:
            node.link.leave()
        else:
            report("failed", why=f"cannot {command}")
    await node.discovery.stop()


asyncio.run(main())
