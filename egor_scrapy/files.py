"""Writes that survive a power cut, and the header that every binary file starts with."""

import errno
import fcntl
import os
import struct
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from egor_scrapy.errors import Damaged, NewerFormat

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

HEADER = struct.Struct("<8sH")  # magic number, format version
# A frame's own checksum lets a repair trust the blocks of a list whose index is lost.
_ZSTD_OPTIONS: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.checksum_flag: 1,
}


class DamagedFile(Damaged):
    def __init__(self, path: Path, what: str) -> None:
        super().__init__(path, what)  # so that it can be pickled
        self.path, self.what = path, what

    def __str__(self) -> str:
        return f"{self.path} is damaged: {self.what}. Run `egor repair` on its job, or restore a copy."


def damaged(path: Path, what: str) -> DamagedFile:
    return DamagedFile(path, what)


def check_version(path: Path, found: int, known: int) -> None:
    if found > known:
        raise NewerFormat(
            f"{path} has format version {found}, and this Egor reads up to {known}. Upgrade Egor to open it."
        )


def check_header(path: Path, data: bytes, magic: bytes, version: int) -> None:
    if len(data) < HEADER.size or not data.startswith(magic) or not (found := HEADER.unpack_from(data)[1]):
        raise damaged(path, f"it does not start with {magic.decode()} and a version")
    check_version(path, found, version)


def compress(data: bytes) -> bytes:
    return zstd.compress(data, options=_ZSTD_OPTIONS)


def decompress(data: bytes) -> bytes:
    return zstd.decompress(data)


def decompress_first(chunks: Iterable[bytes]) -> bytes | None:
    """The content of the zstd frame that the chunks start with, if that is whole and sound."""
    unpacker, parts = zstd.ZstdDecompressor(), []
    with suppress(zstd.ZstdError):
        for chunk in chunks:
            parts.append(unpacker.decompress(chunk))
            if unpacker.eof:
                return b"".join(parts)
    return None


def sync(fd: int) -> None:
    """On macOS, fsync leaves the data in the drive's cache. Some file systems there can do no more."""
    if full := getattr(fcntl, "F_FULLFSYNC", None):
        try:
            fcntl.fcntl(fd, full)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):
                raise
    os.fsync(fd)


class Appender:
    """A new file that grows at its end. It has no buffer, so a failed write is never repeated at close."""

    def __init__(self, path: Path, *, keep: int = 0) -> None:
        """Keeps the first `keep` bytes of an existing file."""
        self.path = path
        self.size = keep
        self._fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        os.ftruncate(self._fd, keep)

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[os.write(self._fd, rest) :]
        except OSError as error:
            error.filename = str(self.path)
            raise
        self.size += len(data)

    def sync(self) -> None:
        sync(self._fd)

    def close(self) -> None:
        if self._fd >= 0:
            os.close(self._fd)
            self._fd = -1


def sync_folder(folder: Path) -> None:
    fd = os.open(folder, os.O_RDONLY)
    try:
        sync(fd)
    finally:
        os.close(fd)


def sync_file(path: Path) -> None:
    with path.open("rb") as file:
        sync(file.fileno())


def write_synced(path: Path, data: bytes) -> None:
    file = Appender(path)
    try:
        file.write(data)
        file.sync()
    finally:
        file.close()


def replace(path: Path, data: bytes) -> None:
    """After a crash, `path` holds all of its old bytes or all of `data`."""
    draft = path.with_name(path.name + ".tmp")
    write_synced(draft, data)
    draft.replace(path)
    sync_folder(path.parent)
