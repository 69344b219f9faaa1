"""Lists the files at a path, which may be a file, a folder or an archive. Nothing is unpacked to disk."""

import gzip
import io
import os
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, BinaryIO, cast

from ullage.errors import UllageError
from ullage.files.documents import GZIP_MAGIC, MAX_BYTES, expand_home, read_file, read_stream, too_large_error

MAX_ARCHIVE_ENTRIES = 500_000
MAX_ARCHIVE_BYTES = 32 * 1024**3
"""The most that a tar archive may unpack to, including the files that are passed over."""
MAX_KEPT_BYTES = MAX_BYTES
"""The most that the wanted files of one archive may add up to. They are held in memory."""

_MAX_TAR_HEADER_BYTES = 1024**2
_TAR_MAGIC = b"ustar"
_TAR_MAGIC_OFFSET = 257
_ZIP_MAGICS = (b"PK\x03\x04", b"PK\x05\x06")
_RECORDING_MAGIC = b'{"format":"ullage'
_DAMAGE_ERRORS = (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, ValueError)


@dataclass(frozen=True)
class InputFile:
    """A file that was given by itself, or was found in a folder or an archive."""

    name: str
    """What messages call the file."""
    parts: tuple[str, ...]
    """The file's path, starting with the name of the folder or the archive. It is empty for a file given by itself."""
    read: Callable[[], bytes] | None
    """Returns the content. It is None if the file is not wanted."""


def list_files(path: str, suffixes: Sequence[str]) -> list[InputFile]:
    """Return the files at a path, sorted by name and without hidden ones. The path `-` is standard input.

    In a folder or an archive, only the files with one of the suffixes can be read.
    """
    if path == "-":
        return _files_in_stream("standard input", sys.stdin.buffer, suffixes)
    root = expand_home(path)
    if os.path.isdir(root):  # noqa: PTH112  # Unlike Path.is_dir, this never raises.
        return sorted(_files_in_folder(root, suffixes), key=lambda file: file.parts)
    try:
        with root.open("rb") as stream:
            return _files_in_stream(str(root), stream, suffixes, os.fstat(stream.fileno()).st_size)
    except OSError as error:
        raise UllageError(f"{root}: {error.strerror or error}") from None
    except ValueError:
        raise UllageError(f"{root}: not a valid file name") from None


def _files_in_folder(folder: Path, suffixes: Sequence[str]) -> Iterator[InputFile]:
    def refuse(error: OSError) -> None:
        raise UllageError(f"{error.filename}: {error.strerror}")

    folder_name = folder.resolve().name
    for parent, subfolders, names in os.walk(folder, onerror=refuse):
        subfolders[:] = [name for name in subfolders if not _is_hidden([name])]
        for name in names:
            if _is_hidden([name]):
                continue
            file = Path(parent, name)
            is_wanted = file.suffix.lower() in suffixes and os.path.isfile(file)  # noqa: PTH113
            parts = (folder_name, *file.relative_to(folder).parts)
            yield InputFile(str(file), parts, partial(read_file, file) if is_wanted else None)


def _is_hidden(parts: Sequence[str]) -> bool:
    return any(part.startswith(".") and part != ".." for part in parts)


class _PeekedStream(io.RawIOBase):
    """A stream whose first bytes can be looked at before it is read. It need not be seekable, so a pipe will do."""

    def __init__(self, name: str, stream: IO[bytes] | gzip.GzipFile) -> None:
        self.head = stream.read(tarfile.BLOCKSIZE)
        self.stop_at: int | None = None
        """A position that reading must not pass."""
        self._name = name
        self._stream = stream
        self._position = 0

    def read(self, size: int = -1) -> bytes:
        chunk = self.head[self._position :][: size if size >= 0 else None] or self._stream.read(size)
        self._position += len(chunk)
        if self._position > MAX_ARCHIVE_BYTES:
            raise _too_large_to_unpack(self._name)
        if self.stop_at is not None and self._position > self.stop_at:
            raise tarfile.ReadError("a header is too large")
        return chunk


def _too_large_to_unpack(name: str) -> UllageError:
    return UllageError(f"{name}: unpacks to more than {MAX_ARCHIVE_BYTES >> 20:,} MiB; unpack it and give the folder")


def _files_in_stream(name: str, original: BinaryIO, suffixes: Sequence[str], size: int = 0) -> list[InputFile]:
    """Return the files of an archive, or else the stream as one file. The content decides which, not the name.

    `size` is the stream's length, if known. It lets a file that is too large be refused without reading it.
    """
    contents = _ArchiveContents(name, suffixes)
    try:
        stream = _PeekedStream(name, original)
        if stream.head.startswith(_ZIP_MAGICS):
            # A zip archive has its index at the end, so one that comes through a pipe is held in memory.
            _read_zip(original if original.seekable() else io.BytesIO(_read_all(name, stream)), contents)
            return contents.files()
        if stream.head.startswith(GZIP_MAGIC):
            stream = _PeekedStream(name, gzip.GzipFile(fileobj=stream, mode="rb"))
        if stream.head.startswith(_TAR_MAGIC, _TAR_MAGIC_OFFSET):
            _read_tar(stream, contents)
            return contents.files()
        if stream.head.startswith(_RECORDING_MAGIC):
            raise UllageError(f"{name}: is a recording; give its path alone to --from")
        if size > MAX_BYTES:
            raise too_large_error(name, MAX_BYTES)
        content = _read_all(name, stream)
    except _DAMAGE_ERRORS as error:
        raise UllageError(f"{name}: the archive is cut short or damaged ({error}); copy it again") from None
    return [InputFile(name, (), lambda: content)]


def _read_all(name: str, stream: _PeekedStream) -> bytes:
    return read_stream(name, cast(BinaryIO, stream))


class _ArchiveContents:
    """Collects the files of one archive, within the limits."""

    def __init__(self, name: str, suffixes: Sequence[str]) -> None:
        self.name = name
        self._suffixes = suffixes
        self._files: list[InputFile] = []
        self._entries = 0
        self._kept_bytes = 0

    def count_entry(self) -> None:
        self._entries += 1
        if self._entries > MAX_ARCHIVE_ENTRIES:
            raise UllageError(f"{self.name}: has more than {MAX_ARCHIVE_ENTRIES:,} entries")

    def add_file(self, member_name: str, size: int, open_member: Callable[[], IO[bytes] | None]) -> None:
        """Note a file, and read it now if it is wanted: a stream can't go back to it later."""
        path = PurePosixPath(member_name.replace("\\", "/").lstrip("/"))
        if _is_hidden(path.parts):
            return
        name = f"{self.name}: {path}"
        parts = (Path(self.name).name, *path.parts)
        member = open_member() if path.suffix.lower() in self._suffixes else None
        if member is None:
            self._files.append(InputFile(name, parts, None))
            return
        self._kept_bytes += size
        if self._kept_bytes > MAX_KEPT_BYTES:
            raise UllageError(
                f"{self.name}: holds more than {MAX_KEPT_BYTES >> 20:,} MiB of YAML and JSON; "
                "unpack it and give the folder"
            )
        with member:
            content = member.read(size)
        self._files.append(InputFile(name, parts, lambda: content))

    def files(self) -> list[InputFile]:
        return sorted(self._files, key=lambda file: file.parts)


def _read_tar(stream: _PeekedStream, contents: _ArchiveContents) -> None:
    stream.stop_at = _MAX_TAR_HEADER_BYTES
    with tarfile.open(fileobj=cast(BinaryIO, stream), mode="r|") as archive:
        for member in archive:
            contents.count_entry()
            if archive.offset > MAX_ARCHIVE_BYTES:
                raise _too_large_to_unpack(contents.name)
            # tarfile holds an extended header in memory, however large it claims to be.
            stream.stop_at = archive.offset + _MAX_TAR_HEADER_BYTES
            if member.isfile():
                contents.add_file(member.name, member.size, partial(archive.extractfile, member))
            elif not member.isdir():
                contents.add_file(member.name, 0, lambda: None)  # A link is never followed.
        # tarfile stops without an error at a missing or damaged header. A whole archive ends with two empty blocks.
        if cast(BinaryIO, archive.fileobj).read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("its end is missing")
    stream.stop_at = None
    while stream.read(_MAX_TAR_HEADER_BYTES):  # gzip checks its checksum only at the very end.
        pass


def _read_zip(stream: BinaryIO, contents: _ArchiveContents) -> None:
    try:
        with zipfile.ZipFile(stream) as archive:
            for member in archive.infolist():
                contents.count_entry()
                if not member.is_dir():
                    contents.add_file(member.filename, member.file_size, partial(_open_zip_member, archive, member))
    except RuntimeError:
        raise UllageError(
            f"{contents.name}: is encrypted or compressed in an unusual way; unpack it and give the folder"
        ) from None


def _open_zip_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    # With the other methods, zipfile can't bound how much one read unpacks to.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise NotImplementedError
    return archive.open(member)
