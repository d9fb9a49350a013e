"""Contents by their digest: small ones in the database, large ones as files beside it."""

import errno
import os
import stat
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from hashlib import sha256

from handrail.files.committer.content import chunks, write_all
from handrail.history.database import HistoryDatabase
from handrail.history.nodes import CONTENT_OFFSET, DIGEST_BYTES, Node
from handrail.sandbox.supervisor.saved import contents

INLINE_BYTES = 256 * 1024
_LARGEST_HASHED_WHOLE = 2 * 1024**3
_ROW_BYTES = 128


class Store:
    """The caller holds the workspace's lock. `check` is called during long work, and may raise to end it."""

    def __init__(self, database: HistoryDatabase, folder: str, check: Callable[[], None]) -> None:
        self._database = database
        self._folder = folder
        self._check = check
        self.packs = False
        """Packing takes time, so it is for bulk copies and not for the path of every call."""
        self.added_bytes = 0
        """An upper bound on growth since the store was last measured."""
        self.measure_after = -1

    def add(self, file: int, size: int) -> bytes:
        if size <= INLINE_BYTES:
            return self.add_bytes(os.pread(file, size, 0))
        digest = self.digest(file, size)
        return digest if self._has(digest) else self._add_copy(file, size)

    def add_bytes(self, data: bytes) -> bytes:
        """For up to `INLINE_BYTES`."""
        digest, size = sha256(data).digest(), len(data)
        if self.packs:
            data = min(data, _packed(data), key=len)
        self._database.write("INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)", (digest, size, data))
        self.added_bytes += len(data) + _ROW_BYTES
        return digest

    def adopt(self, path: str, is_alone: bool) -> bytes:
        """Take in a file on the store's disk. If no one else has a name for it, that takes no copy."""
        if is_alone:
            with suppress(OSError):
                os.chmod(path, 0o600)
        with open(path, "rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            if is_alone and status.st_size > INLINE_BYTES:
                digest = self.add_link(None, path, file.fileno(), contents.used_bytes(status))
                if digest:
                    return digest
            return self.add(file.fileno(), status.st_size)

    def add_link(self, folder: int | None, name: str, file: int, cost: int) -> bytes | None:
        """Keep a file by a hard link to it, if it is on the store's file system."""
        incoming = self._incoming()
        try:
            os.link(name, incoming, src_dir_fd=folder, follow_symlinks=False)
        except OSError:
            return None
        if not os.path.samestat(os.lstat(incoming), status := os.fstat(file)):
            return None
        digest = self.digest(file, status.st_size)
        if self._has(digest):
            os.unlink(incoming)
        else:
            self._accept(incoming, digest, cost)
        return digest

    def digest(self, file: int, size: int, largest_whole: int = _LARGEST_HASHED_WHOLE) -> bytes:
        """Its SHA-256. That of a huge file leaves the zeros out, or a disk image would take hours."""
        if size <= largest_whole:
            hasher, pieces = sha256(), chunks(file, size)
        else:
            hasher = sha256(size.to_bytes(8))
            pieces = (at.to_bytes(8) + chunk for at, chunk in contents.filled_chunks(file, size))
        for piece in pieces:
            self._check()
            hasher.update(piece)
        return hasher.digest()

    def holds(self, node: Node) -> bool:
        """Whether it can be put back."""
        if node.is_unread or stat.S_ISCHR(node.mode) or stat.S_ISBLK(node.mode):
            return False
        return not node.is_file or self._has(node.content)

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
        """Checks the digest, since a file that is kept by a hard link can have been altered."""
        row = self._row(digest)
        if row and row[1] is not None and sha256(data := _unpacked(*row)).digest() == digest:
            write_all(target, data)
            return
        with suppress(FileNotFoundError), open(self._path(digest), "rb", buffering=0) as file:
            source, size = file.fileno(), os.fstat(file.fileno()).st_size
            # Format 2 hashed huge files whole.
            if self.digest(source, size) == digest or self.digest(source, size, size) == digest:
                _copy_over(source, target, size)
                return
        raise OSError(errno.EIO, "its copy in the history is missing or has been altered")

    def used_bytes(self) -> int:
        number = self._database.number
        pages = number("PRAGMA page_count") - number("PRAGMA freelist_count")
        return pages * number("PRAGMA page_size") + number("SELECT sum(size) FROM blobs WHERE data IS NULL")

    def droppable(self) -> dict[bytes, int]:
        """The room that each content takes, but for those that a scan relies on."""
        relied_on = _digests_in(("node", "files"), ("before", "noticed"))
        query = f"SELECT digest, coalesce(length(data), size) FROM blobs WHERE digest NOT IN ({relied_on})"
        return dict(self._database.read(query))

    def drop(self, digests: Iterable[bytes]) -> None:
        """The rows go first, and for good, so that a crash leaves no row without its file."""
        with self._database:
            for digest in digests:
                self._database.write("DELETE FROM blobs WHERE digest = ?", (digest,))
        held = {row[0].hex() for row in self._database.read("SELECT digest FROM blobs WHERE data IS NULL")}
        with suppress(FileNotFoundError):
            for name in set(os.listdir(self._folder)) - held:
                os.unlink(f"{self._folder}/{name}")

    def drop_unused(self) -> None:
        used = _digests_in(
            ("node", "files"), ("before", "noticed"), ("before", "changes"), ("after", "changes")
        )
        unused = self._database.read(f"SELECT digest FROM blobs WHERE digest NOT IN ({used})").fetchall()
        self.drop(digest for (digest,) in unused)

    def _add_copy(self, file: int, size: int) -> bytes:
        """The copy is hashed again, in case the file is being written."""
        incoming = self._incoming()
        copy = os.open(incoming, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            contents.copy(file, copy, size)
            status = os.fstat(copy)
            digest = self.digest(copy, status.st_size)
        except BaseException:
            os.unlink(incoming)
            raise
        finally:
            os.close(copy)
        self._accept(incoming, digest, contents.used_bytes(status))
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

    def _row(self, digest: bytes) -> tuple[int, bytes] | None:
        row = self._database.read("SELECT size, data FROM blobs WHERE digest = ?", (digest,)).fetchone()
        return (row[0], row[1]) if row else None

    def _has(self, digest: bytes) -> bool:
        row = self._database.read("SELECT data IS NULL FROM blobs WHERE digest = ?", (digest,)).fetchone()
        return row is not None and (not row[0] or os.path.exists(self._path(digest)))

    def _path(self, digest: bytes) -> str:
        return f"{self._folder}/{digest.hex()}"


def _copy_over(source: int, target: int, size: int) -> None:
    if os.fstat(target).st_size:
        for chunk in chunks(source, size):
            write_all(target, chunk)
    else:
        contents.copy(source, target, size)
        os.lseek(target, size, os.SEEK_SET)


def _digests_in(*columns: tuple[str, str]) -> str:
    return " UNION ALL ".join(
        f"SELECT substr({column}, {CONTENT_OFFSET + 1}, {DIGEST_BYTES}) FROM {table} WHERE {column} NOT NULL"
        for column, table in columns
    )


def _packed(data: bytes) -> bytes:
    # With the default sizes, clearing the tables takes longer than packing a source file.
    packer = zlib.compressobj(level=1, wbits=13, memLevel=5)
    return packer.compress(data) + packer.flush()


def _unpacked(size: int, data: bytes) -> bytes:
    return zlib.decompress(data) if len(data) < size else data
