"""The file format of weights, looks, cameras and chunks: a NumPy .npz with a JSON description. Loading runs no code."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from hdrtv.errors import HdrtvError, InputError


def to_member(blob: bytes) -> np.ndarray:
    return np.frombuffer(blob, np.uint8)


def write_archive(
    file: BinaryIO, format: str, version: int, about: Mapping[str, object], arrays: Mapping[str, Any]
) -> None:
    description = json.dumps({"format": format, "version": version, **about}).encode()
    np.savez_compressed(file, description=to_member(description), **arrays)


@contextmanager
def reading_archive(
    path: Path, what: str, format: str, version: int, max_bytes: int
) -> Iterator[tuple[dict[str, Any], Mapping[str, np.ndarray]]]:
    """Give an archive's description and arrays. A missing or malformed part, met inside the block, is damage."""
    try:
        with np.lib.npyio.NpzFile(path.open("rb"), own_fid=True) as archive:
            assert archive.zip is not None  # It is None only after closing.
            if sum(member.file_size for member in archive.zip.infolist()) > max_bytes:
                raise InputError(f"{path} unpacks to more than {max_bytes >> 20} MiB, the limit for {what}")
            description = json.loads(archive["description"].tobytes())
            if description["format"] != format:
                raise ValueError(description["format"])
            if description["version"] > version:
                raise InputError(f"{path} has format version {description['version']}; upgrade hdrtv to read it")
            yield description, archive
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except HdrtvError:
        raise
    except Exception as error:  # One flipped bit can ask for a password, another compression or a vast array.
        raise InputError(f"{path} is not {what}, or it is damaged") from error
