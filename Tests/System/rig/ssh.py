"""An SSH server on one host and a client on another, with keys that last as long as they do."""

import os
from pathlib import Path

from .host import Host
from .tools import find_tool

CIPHER = "aes128-gcm@openssh.com"


class Ssh:
    """Give `options` to ssh or scp on the client. They then reach the server by its name."""

    def __init__(self, *, client: Host, server: Host) -> None:
        client_key, server_key = _make_key(client), _make_key(server)
        server_settings = _write(
            server.home / "sshd_config",
            f"ListenAddress {server.ipv4}",
            f"HostKey {server_key}",
            f"AuthorizedKeysFile {client_key}.pub",
            "AuthenticationMethods publickey",
            "StrictModes no",
            "PidFile none",
            "PermitUserRC no",
            f"SetEnv HOME={server.home}",  # Keeps the real user's shell settings out of it.
            "Subsystem sftp internal-sftp",
        )
        known_hosts = _write(
            client.home / "known_hosts", f"{server.ipv4} {Path(f'{server_key}.pub').read_text()}"
        )
        user_id = _real_user_id()
        client_settings = _write(
            client.home / "ssh_config",
            f"HostName {server.ipv4}",
            f"User {client.run('id', '--name', '--user', str(user_id)).strip()}",
            f"IdentityFile {client_key}",
            "IdentityAgent none",
            f"UserKnownHostsFile {known_hosts}",
            f"Ciphers {CIPHER}",
            "BatchMode yes",
        )
        self.options = ["-F", str(client_settings)]

        Path("/run/sshd").mkdir(exist_ok=True)
        command = [find_tool("sshd"), "-D", "-e", "-f", str(server_settings)]
        if user_id != os.geteuid():
            # Taking itself for root, sshd would switch to a user that this namespace lacks.
            command = ["unshare", f"--map-user={user_id}", "--map-group=1", *command]
        server.start(*command).wait_for_text("Server listening")


def _make_key(host: Host) -> Path:
    path = host.home / "ssh_key"
    host.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path)
    return path


def _write(path: Path, *lines: str) -> Path:
    path.write_text("\n".join(lines) + "\n")
    return path


def _real_user_id() -> int:
    """Whom root stands for outside our user namespace."""
    return int(Path("/proc/self/uid_map").read_text().split()[1])
