"""watch/subscriptions.json: what is watched, and how far into the journal each has been delivered."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from egor_scrapy import files
from egor_scrapy.errors import Damaged

FOLDER, _NAME, _VERSION = "watch", "subscriptions.json", 1


class Subscription(msgspec.Struct):
    url: str  # normalised, and with "*" at its end if it is a prefix
    every: float  # seconds
    webhook: str = ""
    diff: bool = False
    checked: float = 0.0  # when its latest whole pass began
    # Every change up to this Visit has been delivered. Its time tells if a repair has moved the serials.
    delivered: int = msgspec.field(default=0, name="told")
    delivered_time: float = msgspec.field(default=0.0, name="told_time")


class _Version(msgspec.Struct):
    version: int


class _File(_Version):
    subscriptions: list[Subscription]


def read_subscriptions(job: Path) -> dict[str, Subscription]:
    path = job / FOLDER / _NAME
    try:
        data = path.read_bytes()
        files.check_version(path, msgspec.json.decode(data, type=_Version).version, _VERSION)
        return {each.url: each for each in msgspec.json.decode(data, type=_File).subscriptions}
    except FileNotFoundError:
        return {}
    except msgspec.DecodeError as error:
        raise Damaged(f"{path} cannot be read: {error}. Fix it, or delete it and subscribe again.") from None


@contextmanager
def editing(job: Path) -> Iterator[dict[str, Subscription]]:
    """One process at a time, so that a watch under way undoes no other command's change."""
    folder = job / FOLDER
    folder.mkdir(0o700, parents=True, exist_ok=True)  # a webhook's URL is often its secret
    with (folder / "editing").open("ab") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        yield (subscriptions := read_subscriptions(job))
        data = msgspec.json.encode(_File(_VERSION, list(subscriptions.values())))
        files.replace(folder / _NAME, msgspec.json.format(data) + b"\n")


def amend(job: Path, url: str, **changes: float) -> None:
    with editing(job) as subscriptions:
        if url in subscriptions:
            subscriptions[url] = msgspec.structs.replace(subscriptions[url], **changes)
