"""An Avahi daemon on a host, with a system bus of its own, and its clients."""

from collections.abc import Mapping
from pathlib import Path

from .host import Host
from .process import Process

_SETTINGS = Path(__file__).with_name("avahi_settings")


class Avahi:
    """Starts the daemon, and returns when it has claimed its host name: after about a second."""

    def __init__(self, host: Host, *, settings: str = "avahi-daemon.conf") -> None:
        """The settings are a file in avahi_settings."""
        self._host = host
        for folder in ("/run/dbus", "/run/avahi-daemon"):
            Path(folder).mkdir(exist_ok=True)
            host.namespace.mount("tmpfs", folder)
        # Hides the real machine's static services and hosts.
        host.namespace.bind(_SETTINGS, "/etc/avahi")
        # The daemon insists that the user "avahi" owns its folder, and a user namespace has
        # only root. So on this host they are the same user.
        host.namespace.bind(_SETTINGS / "passwd", "/etc/passwd")
        host.namespace.bind(_SETTINGS / "group", "/etc/group")

        bus = host.start(
            "dbus-daemon", f"--config-file={_SETTINGS / 'bus.conf'}", "--nofork", "--print-address"
        )
        bus.wait_for_text("unix:path=")
        self._settings = _SETTINGS / settings
        self.start_daemon()

    def start_daemon(self) -> None:
        """Also to start it again."""
        options = ["--no-chroot", "--no-drop-root", "--no-rlimits", f"--file={self._settings}"]
        self.daemon = self._host.start("avahi-daemon", *options)
        self.daemon.wait_for_text("Server startup complete")

    def browse(self, service_type: str) -> Process:
        """Runs avahi-browse, which writes a line of fields for each change:

        `+;eth0;IPv4;NAME;TYPE;local` when found, and the same with `-` when lost;
        `=;eth0;IPv4;NAME;TYPE;local;HOST;ADDRESS;PORT;"key=value" …` when resolved.
        """
        return self._host.start(
            "avahi-browse", "--resolve", "--parsable", "--no-db-lookup", service_type
        )

    def publish(
        self, name: str, service_type: str, port: int, txt: Mapping[str, str] | None = None
    ) -> Process:
        """Returns once the name is claimed. The service is withdrawn when the process ends."""
        entries = [f"{key}={value}" for key, value in (txt or {}).items()]
        process = self._host.start(
            "avahi-publish", "--service", "--", name, service_type, str(port), *entries
        )
        process.wait_for_text("Established under name")
        return process
