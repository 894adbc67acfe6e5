"""Caps the bytes of all bodies being read, by pausing their connections.

Invariant: while any connection is paused, one that holds bytes is not (the leader), so
bytes are always on their way to being released. The total can pass the limit by the
leader's body, and by the allowance and one read for each other connection.
"""

from typing import Protocol


class Pausable(Protocol):
    def pause(self) -> None: ...

    def resume(self) -> None: ...


class BytesInFlight:
    def __init__(self, limit: int, *, allowance: int) -> None:
        self._limit = limit
        self._allowance = allowance  # a body this small never waits, so big files cannot stall pages
        self._held: dict[Pausable, int] = {}
        self._paused: set[Pausable] = set()
        self._leader: Pausable | None = None
        self.total = 0

    def hold(self, connection: Pausable, size: int) -> None:
        """`connection` now has `size` bytes of a body that is not whole."""
        self.total += size - self._held.get(connection, 0)
        self._held[connection] = size
        if self.total <= self._limit or size <= self._allowance:
            return
        if self._leader is None:
            self._leader = connection
        elif connection is not self._leader and connection not in self._paused:
            self._paused.add(connection)
            connection.pause()

    def release(self, connection: Pausable) -> None:
        if connection not in self._held:
            return
        self.total -= self._held.pop(connection)
        self._paused.discard(connection)
        if self.total <= self._limit:
            self._leader = None
            while self._paused:
                self._paused.pop().resume()
        elif connection is self._leader:
            self._leader = max(self._paused, key=self._held.__getitem__, default=None)
            if self._leader is not None:
                self._paused.remove(self._leader)
                self._leader.resume()
