"""Contents by their SHA-256: small ones in the database, large ones as files beside it."""

import errno
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from hashlib import sha256

from handrail.files.committer.content import chunks, reflink, write_all
from handrail.history.database import HistoryDatabase
from handrail.history.nodes import CONTENT_OFFSET

INLINE_BYTES = 256 * 1024
_WORTH_PACKING = 512
_ROW_BYTES = 128


class Store:
    """The caller holds the workspace's lock. `check` is called during long work, and may raise to end it."""

    def __init__(self, database: HistoryDatabase, folder: str, check: Callable[[], None]) -> None:
        self._database = database
        self._folder = folder
        self._check = check
        self.added_bytes = 0
        """An upper bound on growth, for whoever decides when to measure."""

    def add(self, file: int, size: int, *, pack: bool = False) -> bytes:
        """Packing takes time, so it is for bulk copies and not for the path of every call."""
        if size > INLINE_BYTES:
            digest = self.digest(file, size)
            return digest if self._has_file(digest) else self._add_copy(file, size)
        return self.add_bytes(os.pread(file, size, 0), pack=pack)

    def add_bytes(self, data: bytes, *, pack: bool = False) -> bytes:
        """For up to `INLINE_BYTES`."""
        digest, size = sha256(data).digest(), len(data)
        if pack and size >= _WORTH_PACKING:
            data = min(data, _packed(data), key=len)
        self._database.write("INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)", (digest, size, data))
        self.added_bytes += len(data) + _ROW_BYTES
        return digest

    def add_link(self, folder: int, name: str, file: int, size: int) -> bytes | None:
        """Keep a file by a hard link to it, if it is on the store's file system."""
        incoming = self._incoming()
        try:
            os.link(name, incoming, src_dir_fd=folder, follow_symlinks=False)
        except OSError:
            return None
        if not os.path.samestat(os.lstat(incoming), os.fstat(file)):
            return None
        digest = self.digest(file, size)
        if self._has_file(digest):
            os.unlink(incoming)
        else:
            self._accept(incoming, digest, 0)
        return digest

    def digest(self, file: int, size: int) -> bytes:
        hasher = sha256()
        for chunk in self._chunks(file, size):
            hasher.update(chunk)
        return hasher.digest()

    def read(self, digest: bytes, most: int) -> bytes | None:
        """None if the content is longer than `most`, or is not held."""
        row = self._row(digest)
        if row and row[1] is not None:
            return _unpacked(*row) if row[0] <= most else None
        try:
            with open(self._path(digest), "rb") as file:
                return file.read() if os.fstat(file.fileno()).st_size <= most else None
        except FileNotFoundError:
            return None

    def copy_to(self, digest: bytes, target: int) -> None:
        """Checks the digest, since a command can alter a pack that is kept by a hard link."""
        row = self._row(digest)
        hasher = sha256()
        if row and row[1] is not None:
            hasher.update(data := _unpacked(*row))
            write_all(target, data)
        elif os.path.exists(self._path(digest)):
            with open(self._path(digest), "rb") as file:
                source = file.fileno()
                is_shared = reflink(source, target)
                for chunk in self._chunks(source, os.fstat(source).st_size):
                    hasher.update(chunk)
                    if not is_shared:
                        write_all(target, chunk)
        if hasher.digest() != digest:
            raise OSError(errno.EIO, "its copy in the history is missing or has been altered")

    def used_bytes(self) -> int:
        number = self._database.number
        pages = number("PRAGMA page_count") - number("PRAGMA freelist_count")
        return pages * number("PRAGMA page_size") + number("SELECT sum(size) FROM blobs WHERE data IS NULL")

    def drop_unused(self) -> None:
        """The rows go first, and for good, so that a crash leaves no row without its file."""
        columns = (("node", "files"), ("before", "changes"), ("after", "changes"))
        used = " UNION ALL ".join(
            f"SELECT substr({column}, {CONTENT_OFFSET + 1}) FROM {table} WHERE {column} IS NOT NULL"
            for column, table in columns
        )
        with self._database:
            self._database.write(f"DELETE FROM blobs WHERE digest NOT IN ({used})")
        held = {
            digest.hex() for (digest,) in self._database.read("SELECT digest FROM blobs WHERE data IS NULL")
        }
        with suppress(FileNotFoundError):
            for name in set(os.listdir(self._folder)) - held:
                os.unlink(f"{self._folder}/{name}")

    def _add_copy(self, file: int, size: int) -> bytes:
        """The copy is hashed again, in case the file is being written."""
        incoming = self._incoming()
        copy = os.open(incoming, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            if not reflink(file, copy):
                for chunk in self._chunks(file, size):
                    write_all(copy, chunk)
            size = os.fstat(copy).st_size
            digest = self.digest(copy, size)
        except BaseException:
            os.unlink(incoming)
            raise
        finally:
            os.close(copy)
        self._accept(incoming, digest, size)
        return digest

    def _accept(self, incoming: str, digest: bytes, cost: int) -> None:
        os.rename(incoming, self._path(digest))
        self._database.write("INSERT OR REPLACE INTO blobs VALUES (?, ?, NULL)", (digest, cost))
        self.added_bytes += cost

    def _incoming(self) -> str:
        os.makedirs(self._folder, 0o700, exist_ok=True)
        path = f"{self._folder}/incoming"
        with suppress(FileNotFoundError):
            os.unlink(path)
        return path

    def _chunks(self, file: int, size: int) -> Iterator[bytes]:
        for chunk in chunks(file, size):
            self._check()
            yield chunk

    def _row(self, digest: bytes) -> tuple[int, bytes] | None:
        row = self._database.read("SELECT size, data FROM blobs WHERE digest = ?", (digest,)).fetchone()
        return (row[0], row[1]) if row else None

    def _has_file(self, digest: bytes) -> bool:
        return self._row(digest) is not None and os.path.exists(self._path(digest))

    def _path(self, digest: bytes) -> str:
        return f"{self._folder}/{digest.hex()}"


def _packed(data: bytes) -> bytes:
    # With the default sizes, clearing the tables takes longer than packing a source file.
    packer = zlib.compressobj(level=1, wbits=13, memLevel=5)
    return packer.compress(data) + packer.flush()


def _unpacked(size: int, data: bytes) -> bytes:
    return zlib.decompress(data) if len(data) < size else data
