"""The hooks of AWS Lambda's SnapStart, which starts many processes from one image of memory."""

from __future__ import annotations

import importlib
import threading
from collections.abc import Callable

under_way = threading.Event()
"""Nothing is held while this is set, since other hooks and threads may draw between ours and the snapshot."""


def around_each(drop_held: Callable[[], None]) -> None:
    try:
        hooks = importlib.import_module("snapshot_restore_py")
    except ImportError:
        return

    def begin() -> None:
        under_way.set()
        drop_held()

    def end() -> None:
        drop_held()
        under_way.clear()

    hooks.register_before_snapshot(begin)
    hooks.register_after_restore(end)
