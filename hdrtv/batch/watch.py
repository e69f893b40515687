"""Noticing files as they arrive, once they have stopped growing."""

import time
from collections.abc import Collection
from pathlib import Path

from hdrtv.batch.items import Item, files_of, list_items
from hdrtv.batch.job_file import BatchJob
from hdrtv.errors import InputError
from hdrtv.files.stamps import stamp
from hdrtv.notices import log


class Watcher:
    """A poller of the input folders. It polls because network shares send no events when files change."""

    def __init__(self, job: BatchJob, settle_seconds: float) -> None:
        self._job = job
        self._settle_seconds = settle_seconds
        self._next_poll = 0.0
        self._seen: dict[Path, tuple[str, float]] = {}  # Each file's stamp, and since when it has had it.
        self._submitted_stamps: dict[Path, str] = {}
        self._logged_problems: set[str] = set()

    def arrivals(self, busy: Collection[Path]) -> list[Item]:
        """Give the files that have stopped changing. One that changes again, as a stalled copy does, is given again."""
        if (now := time.monotonic()) < self._next_poll:
            return []
        listing = list_items(self._job, watching=True)
        arrived = []
        seen = {}
        for problem in {*listing.problems, *listing.unreadable} - self._logged_problems:
            self._logged_problems.add(problem)
            log.warning(problem)
        for item in (item for item in listing.items if item.source not in listing.colliding):
            try:
                current = stamp(files_of(item.source))
            except InputError:
                continue
            before, since = self._seen.get(item.source, ("", now))
            seen[item.source] = current, since if before == current else now
            is_new = self._submitted_stamps.get(item.source) != current and item.source not in busy
            if is_new and before == current and now - since >= self._settle_seconds:
                self._submitted_stamps[item.source] = current
                arrived.append(item)
        self._seen = seen
        self._next_poll = now + max(min(2, self._settle_seconds / 2), 5 * (time.monotonic() - now))
        return arrived
