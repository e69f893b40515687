"""Outputs are built in a work folder beside their destination, and take their name only when complete."""

import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from hdrtv.errors import OutputError, SettingError

if TYPE_CHECKING:
    from filelock import BaseFileLock

Name = str | os.PathLike[str]
_ACCESS_LIST = "system.posix_acl_access"


def as_text(name: Name) -> str:
    if not isinstance(name, str | os.PathLike):
        raise SettingError(f"a file's name must be text or a path, not {name!r}")
    return os.fspath(name)


def unlimited(path: Path) -> Path:
    """The same path, in the form that lifts Windows's limit of 260 characters. Work folders add about a hundred."""
    whole = os.path.abspath(path) if os.name == "nt" else ""  # noqa: PTH100
    if not whole or whole.startswith("\\\\?\\"):
        return path
    return Path("\\\\?\\" + ("UNC" + whole[1:] if whole.startswith("\\\\") else whole))


def check_destination(path: Path, overwrite: bool) -> None:
    """Refuse a file name that is taken."""
    if path.is_dir():
        raise OutputError(f"{path} is a folder; name a file to write")
    if path.exists() and not path.is_file():
        raise OutputError(f"{path} is a pipe or a device; to stream Y4M, give - as the output")
    if os.path.lexists(path) and not overwrite:
        raise OutputError(f"{path} already exists; pass --overwrite to replace it")


def check_writable(path: Path, overwrite: bool) -> None:
    """Refuse now a file that could not be written after the work is done."""
    with writing(path), work_folder(path.parent):
        check_destination(path, overwrite)


@contextmanager
def writing(name: Path | str) -> Iterator[None]:
    """Turn a file system error, such as a full disk, into an `OutputError` that names the output."""
    try:
        yield
    except OSError as error:
        raise OutputError(f"cannot write {name}: {error.strerror or error}") from error


@contextmanager
def work_folder(parent: Path) -> Iterator[Path]:
    """Make a temporary hidden folder beside the output, so that publishing a file from it is a rename."""
    with tempfile.TemporaryDirectory(prefix=".hdrtv-", dir=unlimited(parent), ignore_cleanup_errors=True) as folder:
        yield Path(folder)


class WorkFolder:
    """The work folder of one output, and the lock that lets only one run at a time write that output."""

    def __init__(self, destination: Path) -> None:
        self._destination = destination
        self.path = work_path(destination)
        self._lock: BaseFileLock | None = None

    def acquire(self) -> None:
        """Take the lock, and clear what a run that was killed left half done."""
        from hdrtv.files.locks import take_lock  # Its library takes a while to load.

        with writing(self._destination):
            self.path.mkdir(exist_ok=True)
            try:
                self._lock = take_lock(self.path / "lock", wait=False)
            except TimeoutError:
                raise OutputError(f"another run is writing {self._destination}") from None
            if self._lock is None:  # The storage has no locks. Two runs would waste work, but spoil no output.
                return
            for leftover in [*self.path.glob(".hdrtv-*"), *self.path.glob("*/.hdrtv-*")]:
                shutil.rmtree(leftover, ignore_errors=True)
            for leftover in self.path.glob("progress-*"):
                leftover.unlink()

    def release(self, keep: bool) -> None:
        if not keep:
            shutil.rmtree(self.path, ignore_errors=True)
        if self._lock:
            self._lock.release()
        if not keep and self.path.exists():  # Windows and NFS keep a file for as long as it is open.
            shutil.rmtree(self.path, ignore_errors=True)

    @property
    def holds_work(self) -> bool:
        return any(self.path.glob("*/*.chunk"))

    @property
    def advice(self) -> str:
        return f"the work so far is in {self.path}, and the same command goes on from it"

    @contextmanager
    def held(self, resumable: bool, keep: bool = False) -> Iterator[Path]:
        """Hold the lock. After an interruption, or a failure that left chunks, keep the folder and say so."""
        self.acquire()
        try:
            yield self.path
        except BaseException as error:
            if keep := resumable and (not isinstance(error, Exception) or self.holds_work):
                error.add_note(self.advice)
            raise
        finally:
            self.release(keep)


def work_path(destination: Path) -> Path:
    name = os.fsencode(destination.name)
    return unlimited(destination.parent) / f".hdrtv-{destination.name[:40]}-{zlib.crc32(name):08x}"


@contextmanager
def staged_file(destination: Path, overwrite: bool, inside: Path | None = None) -> Iterator[Path]:
    """Give a temporary path to write to. If the block succeeds, that file is renamed to the destination.

    The path is in the destination's own work folder, which is locked, unless a folder to work `inside` is given.
    """
    with writing(destination), ExitStack() as stack:
        check_destination(destination, overwrite)
        inside = inside or stack.enter_context(WorkFolder(destination).held(resumable=False))
        staged = stack.enter_context(work_folder(inside)) / f"output{destination.suffix.lower()}"
        yield staged
        publish(staged, destination, overwrite)


def write_whole(destination: Path, content: bytes, overwrite: bool) -> None:
    """Write a small file in one go. It takes no lock, so two runs may do so at once."""
    with staged_file(destination, overwrite, destination.parent) as staged:
        staged.write_bytes(content)


@contextmanager
def staged_files(folder: Path, names: Sequence[str], overwrite: bool) -> Iterator[Path]:
    """Give a temporary folder in which to write these files. Then all of them appear in `folder`, or none does."""
    with writing(folder):
        for name in names:
            check_destination(folder / name, overwrite)
        exists = folder.is_dir()  # If so, it may be a mount point, or in a folder that cannot be written to.
        with WorkFolder(folder / names[0] if exists else folder).held(resumable=False) as own, work_folder(own) as work:
            (staged := work / "new").mkdir()
            yield staged
            for name in names:
                _make_ready(staged / name, folder / name, overwrite)
            if folder.is_dir():
                _move_all(staged, folder, names, work)
            else:
                staged.rename(folder)


def _move_all(staged: Path, folder: Path, names: Sequence[str], aside: Path) -> None:
    with ExitStack() as undo:
        for number, name in enumerate(names):
            if os.path.lexists(folder / name):
                undo.callback((folder / name).replace(aside / str(number)).replace, folder / name)
            undo.callback((folder / name).unlink, missing_ok=True)
            (staged / name).replace(folder / name)
        undo.pop_all()


def publish(staged: Path, destination: Path, overwrite: bool) -> None:
    _make_ready(staged, destination, overwrite)
    staged.replace(destination)


def _make_ready(staged: Path, destination: Path, overwrite: bool) -> None:
    # Without this, a power cut could replace an old file by an empty one, and a full network share goes unnoticed.
    with staged.open("r+b") as file:
        os.fsync(file.fileno())
    check_destination(destination, overwrite)  # The name may have been taken while the job ran.
    if destination.exists():
        _take_permissions(staged, destination)


def _take_permissions(staged: Path, old: Path) -> None:
    """Give a staged file the owner, mode and access list of the old one, as far as this user and storage allow."""
    status = old.stat()
    if hasattr(os, "chown"):
        for owner in (status.st_uid, -1):
            with suppress(OSError):
                os.chown(staged, owner, status.st_gid)
    with suppress(OSError):
        shutil.copymode(old, staged)
    with suppress(OSError, AttributeError):
        os.setxattr(staged, _ACCESS_LIST, os.getxattr(old, _ACCESS_LIST))
