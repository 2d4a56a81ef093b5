"""All that a client holds in one process. A forked child drops it unread, locks and sockets too."""

from __future__ import annotations

import os
import threading
import weakref

from . import _snapshots
from ._buffer import Buffer
from ._errors import closed
from ._servers import Access, Servers
from ._source import Source
from ._stock import Sizing


class Holdings:
    def __init__(self, access: Access, sizing: Sizing) -> None:
        self._access = access
        self._sizing = sizing
        self._is_closed = False
        self._process = _Process(access)

    def buffer(self, name: str) -> Buffer:
        process = self._own_process()
        buffer = process.buffers.get(name)
        if buffer is not None:
            return buffer
        with process.lock:
            if self._is_closed:
                raise closed()
            return process.buffers.setdefault(name, Buffer(Source(name, process.servers), self._sizing))

    def drop_held(self) -> None:
        self._process.drop_held()

    def close(self) -> None:
        self._is_closed = True
        process = self._process
        if process.pid != os.getpid():
            return
        with process.lock:
            buffers, process.buffers = process.buffers, {}
        for buffer in buffers.values():
            buffer.close()
        process.servers.close_idle()

    def _own_process(self) -> _Process:
        process = self._process
        # The pid shows a fork made in C, as uWSGI's is, which runs none of Python's hooks.
        if process.pid != os.getpid():
            process = self._process = _Process(self._access)
        return process


class _Process:
    def __init__(self, access: Access) -> None:
        self.pid: int | None = os.getpid()
        self.lock = threading.Lock()
        self.servers = Servers(access)
        self.buffers: dict[str, Buffer] = {}
        _processes.add(self)

    def drop_held(self) -> None:
        if self.pid != os.getpid():
            return
        with self.lock:
            buffers = list(self.buffers.values())
        for buffer in buffers:
            buffer.drop_held()
        # Clones that shared a connection could read the same reply.
        self.servers.close_idle()


_processes: weakref.WeakSet[_Process] = weakref.WeakSet()


def _disown() -> None:
    """A descendant may be given a pid again, so a fork that Python sees does not rest on it."""
    for process in _processes:
        process.pid = None


def _drop_all_held() -> None:
    for process in list(_processes):
        process.drop_held()


_snapshots.around_each(_drop_all_held)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)
