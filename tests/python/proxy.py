"""Stands between a driver and its database, to act when a chosen statement goes by."""

import contextlib
import socket
import threading


class Proxy:
    def __init__(self, target_port):
        self._target = ("127.0.0.1", target_port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._hooks = {}
        self._sockets = [self._listener]
        self._threads = []
        self._closed = threading.Event()
        self._start(self._accept)

    def before(self, text, hook):
        """Runs once, while the statement waits. If it returns CUT, the connection ends there."""
        self._hooks[text.encode()] = hook

    def waiting(self):
        """Whether a hook has not run yet."""
        return bool(self._hooks)

    def stall(self):
        """A hook: the server never hears the statement."""
        self._closed.wait()
        return CUT

    def close(self):
        self._closed.set()
        _cut(*self._sockets)
        for thread in self._threads:
            thread.join()
        for each in self._sockets:
            each.close()

    def _start(self, work, *arguments):
        thread = threading.Thread(target=work, args=arguments)
        thread.start()
        self._threads.append(thread)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                server = socket.create_connection(self._target)
                self._sockets += [client, server]
                self._start(self._carry, client, server, self._hooks)
                self._start(self._carry, server, client, {})

    def _carry(self, source, sink, hooks):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while chunk := source.recv(1 << 16):
                due = [hooks.pop(text) for text in list(hooks) if text in chunk]
                if CUT in [hook() for hook in due]:
                    break
                sink.sendall(chunk)
        _cut(source, sink)


CUT = "cut"


def lose():
    return CUT


def _cut(*sockets):
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
