"""What can go wrong."""

from __future__ import annotations


class Error(Exception):
    """No ID could be issued.

    `code` is the server's, such as `unknown_sequence`, or `unavailable` if none gave a usable answer.
    `retryable` says that the cause is an outage, so the same call may succeed later.
    """

    def __init__(self, code: str, detail: str, retryable: bool = False) -> None:
        super().__init__(code, detail, retryable)
        self.code = code
        self.detail = detail
        self.retryable = retryable
        self._fits = 0
        """So many IDs are left of the quota that refused, or 0."""

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}"


class BadReplyError(Exception):
    """A reply that must not be used. It counts as a failure of its server."""


def closed() -> Error:
    return Error("unavailable", "this client has been closed; make a new one")
