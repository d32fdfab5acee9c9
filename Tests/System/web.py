"""A bare HTTP client for the two listeners of `earshot ui`."""

import http.client
import json
import ssl
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlsplit

from rig import Host, Process
from steps import ready, start


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)


class Client:
    """Asks from one host, for paths relative to one address, with the headers of a browser."""

    def __init__(self, host: Host, url: str) -> None:
        self.host = host
        self.url = urlsplit(url)
        self.origin = f"{self.url.scheme}://{self.url.netloc}"

    def at(self, path: str) -> "Client":
        return Client(self.host, self.origin + path)

    def connect(self) -> http.client.HTTPConnection:
        connection = http.client.HTTPConnection(self.url.netloc)
        connection.sock = self.host.open_socket()
        connection.sock.connect((self.url.hostname, self.url.port))
        if self.url.scheme == "https":
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            connection.sock = context.wrap_socket(connection.sock)
        return connection

    def ask(
        self, method: str, path: str, body: bytes = b"", headers: Mapping[str, str] | None = None
    ) -> Answer:
        """An empty value leaves a header out."""
        usual = {} if method == "GET" else {"Origin": self.origin}
        chosen = {name: text for name, text in {**usual, **(headers or {})}.items() if text}
        connection = self.connect()
        connection.request(method, self.url.path + path, body or None, chosen)
        response = connection.getresponse()
        answer = Answer(response.status, response.headers, response.read())
        connection.close()
        return answer

    def get(self, path: str) -> Answer:
        return self.ask("GET", path)

    def post(self, route: str, **fields: object) -> Answer:
        return self.ask("POST", f"api/{route}", json.dumps(fields).encode())

    def do(self, route: str, **fields: object) -> Any:
        answer = self.post(route, **fields)
        assert answer.status == 200, answer.body
        return answer.json

    def upload(self, files: Mapping[str, bytes], **fields: object) -> Answer:
        """The first answer that is a refusal, or else the one to sending them."""
        upload = self.do("uploads", **fields)["upload"]
        for name, contents in files.items():
            answer = self.ask("PUT", f"api/uploads/{upload}?path={quote(name, safe='')}", contents)
            if answer.status != 200:
                return answer
        return self.post(f"uploads/{upload}/send")

    def events(self) -> "Events":
        connection = self.connect()
        connection.request("GET", self.url.path + "api/events")
        return Events(connection.getresponse())


class Events:
    # Keep-alive comments and the links' figures would keep a wait going for ever.
    _SECONDS_TO_WAIT = 90

    def __init__(self, response: http.client.HTTPResponse) -> None:
        assert response.status == 200
        self._response = response
        self.seen: list[tuple[str, Any]] = []

    def each(self, wanted: str) -> Iterator[Any]:
        name, deadline = "", time.monotonic() + self._SECONDS_TO_WAIT
        for line in self._response:
            assert time.monotonic() < deadline, self.seen
            if line.startswith(b"event: "):
                name = line[7:].decode().strip()
            elif line.startswith(b"data: "):
                self.seen.append((name, json.loads(line[6:])))
                if name == wanted:
                    yield self.seen[-1][1]

    def close(self) -> None:
        self._response.close()

    def entry(self, **fields: object) -> Any:
        return next(entry for entry in self.each("entry") if fields.items() <= entry.items())

    def listed(self, key: str, **fields: object) -> Any:
        """The first conversation or prompt with these fields that an overview lists."""
        lists = (overview[key] for overview in self.each("overview"))
        return next(item for items in lists for item in items if fields.items() <= item.items())


def serve(host: Host, *options: str) -> tuple[Process, Client]:
    """`earshot ui`, and a client for its owner's page."""
    process = start(host, "ui", "--to", "in", *options)
    return process, Client(host, ready(process)["url"])


def knock(link: Client, name: str = "phone") -> Client:
    return link.at(link.do("join", name=name)["path"])


def admit(owner: Client, link: Client, name: str = "phone") -> tuple[Client, str]:
    """An accepted guest, and its conversation on the owner's side."""
    news = owner.events()
    guest = knock(link, name)
    status = guest.events()
    owner.do("answer", prompt=news.listed("prompts", kind="guest", name=name)["id"], accept=True)
    next(overview for overview in status.each("overview") if overview["state"] == "accepted")
    return guest, news.listed("conversations", kind="guest", name=name)["id"]
