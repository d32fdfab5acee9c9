"""Browses or publishes with python-zeroconf until its input ends, and reports in JSON lines."""

import argparse
import json
import socket
import sys

from zeroconf import IPVersion, ServiceBrowser, ServiceInfo, ServiceListener, Zeroconf


def report(event: str, **fields: object) -> None:
    # One write, so that the lines of two threads cannot mix.
    sys.stdout.write(json.dumps({"event": event, **fields}) + "\n")
    sys.stdout.flush()


class Reporter(ServiceListener):
    def add_service(self, zc: Zeroconf, type_: str, name: str) -> None:
        resolve("found", zc, type_, name)

    def update_service(self, zc: Zeroconf, type_: str, name: str) -> None:
        resolve("changed", zc, type_, name)

    def remove_service(self, zc: Zeroconf, type_: str, name: str) -> None:
        report("lost", name=name.removesuffix(f".{type_}"))


def resolve(event: str, zeroconf: Zeroconf, service_type: str, full_name: str) -> None:
    name = full_name.removesuffix(f".{service_type}")
    info = zeroconf.get_service_info(service_type, full_name)
    if info is None:
        report("unresolved", name=name)
        return
    txt = {as_text(key): as_text(value) for key, value in info.properties.items()}
    addresses = info.parsed_addresses()
    report(event, name=name, host=info.server, port=info.port, addresses=addresses, txt=txt)


def as_text(value: str | bytes | None) -> str | None:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("interface")
    parser.add_argument("address")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("browse").add_argument("service_type")
    publish = commands.add_parser("publish")
    publish.add_argument("service_type")
    publish.add_argument("name")
    publish.add_argument("port", type=int)
    publish.add_argument("txt", type=json.loads)
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    service_type = f"{arguments.service_type}.local."
    if ":" in arguments.address:
        zeroconf = Zeroconf(
            [socket.if_nametoindex(arguments.interface)], ip_version=IPVersion.V6Only
        )
    else:
        zeroconf = Zeroconf([arguments.address])

    if arguments.command == "browse":
        ServiceBrowser(zeroconf, service_type, listener=Reporter())
    else:
        service = ServiceInfo(
            service_type,
            f"{arguments.name}.{service_type}",
            port=arguments.port,
            properties=arguments.txt,
            server=f"{socket.gethostname()}-zeroconf.local.",
            parsed_addresses=[arguments.address],
        )
        zeroconf.register_service(service)
    report("ready")
    sys.stdin.read()
    zeroconf.close()


if __name__ == "__main__":
    main()
