"""A device that holds to the rules which LocalSend's app has beyond its specification.

It demands a client's certificate and checks its dates, ignores a registration with another
fingerprint, wants every field that the app does, has one session at a time, and verifies checksums.
"""

import contextlib
import hashlib
import http.client
import io
import json
import queue
import socket
import ssl
import threading
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from OpenSSL import SSL

from rig import Host
from rig.process import DEFAULT_TIMEOUT

GROUP, PORT = "224.0.0.167", 53317
_API = "/api/localsend/v2/"
_INFO_FIELDS = {"alias": str, "version": str, "fingerprint": str, "port": int, "protocol": str}
_FILE_FIELDS = {"id": str, "fileName": str, "size": int, "fileType": str}


def _has(value: Mapping[str, Any], fields: Mapping[str, type]) -> bool:
    return all(isinstance(value.get(name), kind) for name, kind in fields.items())


def describe(name: str, contents: bytes, **changes: object) -> dict[str, Any]:
    checksum = hashlib.sha256(contents).hexdigest()
    usual = {"fileName": name, "size": len(contents), "fileType": "image/png", "sha256": checksum}
    return usual | changes


@dataclass
class Answer:
    status: int
    json: Any


class StrictPeer:
    def __init__(self, host: Host, alias: str = "phone", *, port: int = PORT) -> None:
        self.host, self.alias, self.port = host, alias, port
        self.pin: str | None = None
        self.unwanted: set[str] = set()
        self.corrupts = False
        self.files: dict[str, bytes] = {}
        self.texts: list[str] = []
        self.calls: list[str] = []
        self.registered: queue.Queue[dict[str, Any]] = queue.Queue()
        self._session: dict[str, Any] | None = None
        self.renew_certificate()
        self._listener = host.open_socket()
        self._listener.bind(("", port))
        self._listener.listen()
        self._group = host.open_socket(kind=socket.SOCK_DGRAM)
        for lasting in (self._listener, self._group):
            lasting.settimeout(None)
        self._group.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._group.bind(("", PORT))
        own = socket.inet_aton(host.ipv4)
        self._group.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, own)
        self._group.setsockopt(
            socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, socket.inet_aton(GROUP) + own
        )
        self.announcements: list[dict[str, Any]] = []
        for work in (self._accept, self._answer_announcements):
            threading.Thread(target=work, daemon=True).start()

    def renew_certificate(self) -> None:
        """RSA and no alternative name, as the app's."""
        pem = self.host.home / f"{uuid.uuid4()}.pem"
        self.host.run(
            *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj"),
            "/CN=LocalSend User",
            "-keyout",
            pem,
            "-out",
            pem.with_suffix(".crt"),
        )
        certificate = pem.with_suffix(".crt").read_text()
        pem.write_text(pem.read_text() + certificate)
        self._pem = pem
        self.id = hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate)).hexdigest()

    @property
    def info(self) -> dict[str, Any]:
        return {
            "alias": self.alias,
            "version": "2.2",
            "fingerprint": self.id.upper(),
            "port": self.port,
            "protocol": "https",
        }

    def announce(self, **changes: object) -> None:
        self._group.sendto(
            json.dumps(self.info | {"announce": True} | changes).encode(), (GROUP, PORT)
        )

    def wait_for_device(self) -> dict[str, Any]:
        """The next that has registered with the fingerprint of its own certificate."""
        return self.registered.get(timeout=DEFAULT_TIMEOUT)

    # Sending

    def connect(
        self, to: Host, *, port: int = PORT, anonymous: bool = False
    ) -> http.client.HTTPConnection:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if not anonymous:
            context.load_cert_chain(self._pem)
        plain = self.host.open_socket()
        plain.connect((to.ipv4, port))
        connection = http.client.HTTPConnection(to.ipv4, port)
        connection.sock = context.wrap_socket(plain)
        return connection

    def call(
        self, to: Host, name: str, body: bytes | Iterable[bytes] = b"", **query: Any
    ) -> Answer:
        """A body that is not bytes goes in chunks."""
        way = {key: query.pop(key) for key in ("port", "anonymous") if key in query}
        with contextlib.closing(self.connect(to, **way)) as connection:
            connection.request("POST", f"{_API}{name}?{urlencode(query)}", body)
            response = connection.getresponse()
            return Answer(response.status, json.loads(response.read() or b"null"))

    def offer_body(self, *files: dict[str, Any]) -> bytes:
        listed = {str(number): {"id": str(number)} | file for number, file in enumerate(files)}
        return json.dumps({"info": self.info, "files": listed}).encode()

    def offer(self, to: Host, *files: dict[str, Any], **way: Any) -> Answer:
        return self.call(to, "prepare-upload", self.offer_body(*files), **way)

    @staticmethod
    def ticket(permit: Answer, number: int) -> dict[str, str]:
        return {
            "sessionId": permit.json["sessionId"],
            "fileId": str(number),
            "token": permit.json["files"][str(number)],
        }

    def upload(
        self, to: Host, permit: Answer, number: int, body: bytes | Iterable[bytes], **way: Any
    ) -> int:
        return self.call(to, "upload", body, **self.ticket(permit, number), **way).status

    def begin_upload(
        self, to: Host, permit: Answer, number: int, size: int
    ) -> http.client.HTTPConnection:
        """Sends half of the file, and leaves the connection open."""
        connection = self.connect(to)
        connection.putrequest("POST", f"{_API}upload?{urlencode(self.ticket(permit, number))}")
        connection.putheader("Content-Length", str(size))
        connection.endheaders(bytes(size // 2))
        return connection

    def say(self, to: Host, text: str, **way: Any) -> int:
        return self.offer(
            to, describe("x.txt", text.encode(), fileType="text/plain", preview=text), **way
        ).status

    # Receiving

    def _answer_announcements(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                info = json.loads(self._group.recv(4096))
                if info["fingerprint"] != self.id.upper() and _has(info, _INFO_FIELDS):
                    self.announcements.append(info)
                    if info["announce"]:
                        self.announce(announce=False)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(
                    target=self._serve, args=self._listener.accept(), daemon=True
                ).start()

    def _serve(self, plain: socket.socket, address: tuple[str, int]) -> None:
        context = SSL.Context(SSL.TLS_SERVER_METHOD)
        context.use_certificate_file(str(self._pem))
        context.use_privatekey_file(str(self._pem))
        context.set_session_id(b"strict")
        # Only a certificate that signs itself is let pass: one with wrong dates is not.
        context.set_verify(
            SSL.VERIFY_PEER | SSL.VERIFY_FAIL_IF_NO_PEER_CERT,
            lambda _, __, error, ___, is_good: bool(is_good) or error == 18,
        )
        plain.settimeout(None)
        connection = SSL.Connection(context, plain)
        connection.set_accept_state()
        with plain, contextlib.suppress(SSL.Error, OSError):
            connection.do_handshake()
            _Handler(connection, address, self)  # type: ignore[arg-type]

    def answer(self, name: str, query: Mapping[str, str], body: bytes, proved: str) -> Answer:
        self.calls.append(name)
        if name == "register":
            info = json.loads(body)
            if _has(info, _INFO_FIELDS) and info["fingerprint"] == proved:
                self.registered.put(info)
        elif name == "prepare-upload":
            return self._prepare(json.loads(body), query.get("pin"))
        elif name == "upload":
            return Answer(self._store(query, body), None)
        elif name == "cancel":
            self._session = None
        return Answer(200, {key: self.info[key] for key in ("alias", "version", "fingerprint")})

    def _prepare(self, offer: Any, pin: str | None) -> Answer:
        files = offer["files"]
        if pin != self.pin:
            return Answer(401, None)
        if not _has(offer["info"], _INFO_FIELDS) or not all(
            _has(each, _FILE_FIELDS) for each in files.values()
        ):
            return Answer(400, None)
        if self._session:
            return Answer(409, None)
        if len(files) == 1 and (preview := next(iter(files.values())).get("preview")):
            self.texts.append(preview)
            return Answer(204, None)
        wanted = {key: file for key, file in files.items() if file["fileName"] not in self.unwanted}
        if not wanted:
            return Answer(204, None)
        # Tokens that need escaping in an address.
        tokens = {key: f"{uuid.uuid4()} &=+" for key in wanted}
        self._session = {"id": str(uuid.uuid4()), "files": wanted, "tokens": tokens}
        return Answer(200, {"sessionId": self._session["id"], "files": tokens})

    def _store(self, query: Mapping[str, str], body: bytes) -> int:
        session, key = self._session, query["fileId"]
        if not session or (session["id"], session["tokens"].get(key)) != (
            query["sessionId"],
            query["token"],
        ):
            return 403
        if self.corrupts or hashlib.sha256(body).hexdigest() != session["files"][key]["sha256"]:
            return 422
        self.files[session["files"].pop(key)["fileName"]] = body
        if not session["files"]:
            self._session = None
        return 200


class _Stream(io.RawIOBase):
    def __init__(self, connection: Any) -> None:
        self._connection = connection

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return int(self._connection.recv_into(buffer))

    def write(self, data: Any) -> int:
        self._connection.sendall(data)
        return len(data)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Any

    def setup(self) -> None:
        stream: Any = _Stream(self.request)
        self.rfile, self.wfile = io.BufferedReader(stream), stream

    def finish(self) -> None:
        pass

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        address = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        proved = self.request.get_peer_certificate().digest("sha256").decode().replace(":", "")
        answer = self.server.answer(
            address.path.removeprefix(_API), dict(parse_qsl(address.query)), body, proved
        )
        text = b"" if answer.json is None else json.dumps(answer.json).encode()
        self.send_response(answer.status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_POST
