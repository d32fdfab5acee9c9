"""Keys, peer IDs and TLS settings."""

import base64
import hashlib
import ssl
import subprocess
from pathlib import Path

ALPN = "earshot/1"
# OpenSSL's X509_V_FLAG_NO_CHECK_TIME, for which `ssl` has no name.
_IGNORE_DATES = 0x200000


def _openssl(*arguments: str | Path, given: bytes = b"") -> bytes:
    command = ["openssl", *map(str, arguments)]
    return subprocess.run(command, input=given, capture_output=True, check=True).stdout


def peer_id_of(certificate: bytes) -> bytes:
    """Takes DER. The lines between a public key's PEM markers are its SubjectPublicKeyInfo."""
    pem = _openssl("x509", "-inform", "DER", "-pubkey", "-noout", given=certificate)
    return hashlib.sha256(base64.b64decode(b"".join(pem.splitlines()[1:-1]))).digest()


class Identity:
    """The key and certificate in a folder, which are made if it is new."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.key_file = folder / "key.pem"
        self._certificate_file = folder / "certificate.pem"
        if not folder.exists():
            folder.mkdir(mode=0o700)
            _openssl(
                *("req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
                *("-noenc", "-subj", "/CN=peer"),
                *("-keyout", self.key_file, "-out", self._certificate_file),
            )
        self.peer_id = peer_id_of(ssl.PEM_cert_to_DER_cert(self._certificate_file.read_text()))

    def dialling_context(self, alpn: str) -> ssl.SSLContext:
        """Takes any certificate: the caller must check its key against a peer ID."""
        context = self._context(ssl.PROTOCOL_TLS_CLIENT, alpn)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        return context

    def listening_context(self, alpn: str, certificates: list[bytes]) -> ssl.SSLContext:
        """`ssl` cannot ask for a certificate without verifying it, so these are its roots."""
        context = self._context(ssl.PROTOCOL_TLS_SERVER, alpn)
        context.num_tickets = 0
        context.verify_mode = ssl.CERT_REQUIRED
        # Without partial chains, only one of several roots with the same subject would count.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN | _IGNORE_DATES
        for certificate in certificates:
            context.load_verify_locations(cadata=certificate)
        return context

    def _context(self, side: int, alpn: str) -> ssl.SSLContext:
        context = ssl.SSLContext(side)
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        context.set_alpn_protocols([alpn])
        context.load_cert_chain(self._certificate_file, self.key_file)
        return context
