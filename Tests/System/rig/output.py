"""Collects what a program writes, and how it ends, on a thread of its own."""

import os
import selectors
import threading
import time

from .events import EventLog
from .wiring import Wiring

_READ_SIZE = 1 << 16


class Output:
    """`changed` guards the attributes, and is notified when any of them changes."""

    def __init__(self, wiring: Wiring, events_on_stderr: bool) -> None:
        self.changed = threading.Condition()
        self.stdout = bytearray()
        self.stderr = bytearray()
        self.log = EventLog()
        self.status: int | None = None
        self._child = wiring.child
        self._buffers = {wiring.stdout: self.stdout}
        if wiring.stderr is not None:
            self._buffers[wiring.stderr] = self.stderr
        self._event_source = wiring.stderr if events_on_stderr else wiring.stdout
        self._exit_notice = os.pidfd_open(wiring.child.pid)
        self._thread = threading.Thread(target=self._collect, name="output", daemon=True)
        self._thread.start()

    def join(self) -> None:
        self._thread.join()

    def _collect(self) -> None:
        descriptors = [*self._buffers, self._exit_notice]
        with selectors.PollSelector() as selector:
            for descriptor in descriptors:
                selector.register(descriptor, selectors.EVENT_READ)
            # Waiting for the streams to end would hang on a grandchild that keeps them open. So
            # wait for the exit, and then read only what is already there.
            has_exited = False
            while ready := selector.select(0 if has_exited else None):
                for key, _ in ready:
                    if key.fd == self._exit_notice:
                        has_exited = True
                        selector.unregister(key.fd)
                    elif not self._read(key.fd):
                        selector.unregister(key.fd)
        for descriptor in descriptors:
            os.close(descriptor)
        status = self._child.wait()
        with self.changed:
            self.status = status
            self.changed.notify_all()

    def _read(self, stream: int) -> bool:
        """Returns false at the end of the stream."""
        try:
            data = os.read(stream, _READ_SIZE)
        except BlockingIOError:
            return True
        except OSError:  # This is how a terminal ends.
            return False
        arrival = time.monotonic()
        with self.changed:
            self._buffers[stream] += data
            if stream == self._event_source:
                self.log.feed(data, arrival)
            self.changed.notify_all()
        return bool(data)
