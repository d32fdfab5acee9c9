"""The rig's check that it runs under scripts/isolated."""

from pathlib import Path

from .errors import RigError

_MARKER = Path("/run/earshot-isolated")


def require_isolation() -> None:
    our_network = str(Path("/proc/self/ns/net").readlink())
    if not _MARKER.exists() or _MARKER.read_text().strip() != our_network:
        raise RigError(
            "The rig runs only under scripts/isolated, which keeps its packets and processes in."
            " Try: scripts/test system"
        )
