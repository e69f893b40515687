"""`hdrtv.run_batch`."""

import time
from collections.abc import Callable
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any

from hdrtv.batch.cluster import ClusterPool, Tls, check_address
from hdrtv.batch.coordinator import Coordinator, Pool
from hdrtv.batch.forecast import forecast
from hdrtv.batch.items import Listing, list_items
from hdrtv.batch.job_file import BatchJob, load_job
from hdrtv.batch.local import LocalPool
from hdrtv.batch.results import BatchProgress, BatchResult
from hdrtv.batch.summary import write_summary
from hdrtv.batch.watch import Watcher
from hdrtv.errors import HdrtvError, InputError, SettingError
from hdrtv.files.staging import work_folder, writing
from hdrtv.models.catalog import load_model
from hdrtv.options import Settings
from hdrtv.threads import usable_cores

Name = str | PathLike[str]
MAX_WORKERS = 512
_SUMMARY_SECONDS = 30


def run_batch(
    source: Name | None = None,
    output: Name | None = None,
    *,
    job: Name | None = None,
    references: Name | None = None,
    name: str | None = None,
    check: bool = False,
    dry_run: bool = False,
    workers: int | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    tls_ca: Name | None = None,
    tls_cert: Name | None = None,
    tls_key: Name | None = None,
    watch: bool = False,
    settle: float = 10.0,
    until: Callable[[], bool] = lambda: False,
    on_progress: Callable[[BatchProgress], None] = lambda progress: None,
    **options: Any,
) -> BatchResult:
    """Convert the folder `source` into `output`, or run a `job` file. `options` are those of `convert`.

    A file that fails is in the result, and the others go on. Only a fault of the job itself raises `HdrtvError`.
    With `watch`, it returns when `until` gives True and no file is in hand. docs/batch.md has the rest.
    """
    if job is None and (source is None or output is None):
        raise SettingError("give a folder to convert and one to write to, or a job file")
    for option, value in (("workers", workers), ("threads", threads)):
        if value is not None and not 1 <= value <= MAX_WORKERS:
            raise SettingError(f"--{option} must be from 1 to {MAX_WORKERS}, not {value}")
    if not 0 <= settle <= 86_400:
        raise SettingError(f"--settle must be from 0 to 86400, not {settle:g}")
    tls = _path(tls_ca), _path(tls_cert), _path(tls_key)
    if scheduler:
        check_address(scheduler, tls)
    plan = load_job(_path(job), _path(source), _path(output), _path(references), name, check, options)
    listing = list_items(plan, watch and not dry_run)
    if dry_run:
        return forecast(plan, listing)
    if listing.problems and not watch:
        more = len(listing.problems) - 1
        raise InputError(listing.problems[0] + f" (--dry-run lists {more} more)" * bool(more))
    with writing(plan.output):
        plan.output.mkdir(parents=True, exist_ok=True)
        with work_folder(plan.output):
            pass
    with closing(_pool(plan, listing, scheduler, tls, workers, threads)) as pool:
        return _run(plan, listing, pool, Watcher(plan, settle) if watch else None, until, on_progress)


def _path(name: Name | None) -> Path | None:
    return None if name is None else Path(name)


def _pool(
    job: BatchJob, listing: Listing, scheduler: str | None, tls: Tls, workers: int | None, threads: int | None
) -> Pool:
    every = [item.settings for item in listing.items] or [Settings(**job.defaults.settings)]
    # Loading them here refuses bad weights once, rather than for every file.
    digests = {key: load_model(*key).digest for key in {(settings.model, settings.look) for settings in every}}
    if scheduler:
        return ClusterPool(scheduler, tls, threads, digests)
    use_gpus = all(each.device in (None, "cuda") for each in every) and any(each.engine != "cpu" for each in every)
    return LocalPool(usable_cores(), workers, threads, use_gpus)


def _run(
    job: BatchJob,
    listing: Listing,
    pool: Pool,
    watcher: Watcher | None,
    until: Callable[[], bool],
    on_progress: Callable[[BatchProgress], None],
) -> BatchResult:
    coordinator, started = Coordinator(pool, on_progress), time.monotonic()

    def summarise() -> BatchResult:
        seconds, problems = round(time.monotonic() - started, 3), () if watcher else tuple(listing.unreadable)
        result = BatchResult(tuple(coordinator.results.values()), seconds, problems, tuple(listing.notices))
        try:
            return write_summary(result, job.output)
        except HdrtvError as error:  # As on a full disk, when the files' own errors matter most.
            return BatchResult(result.files, seconds, (*problems, str(error)), result.notices)

    summarised_count, summarised_at = 0, started
    try:
        coordinator.add(() if watcher else listing.items)
        while not coordinator.is_idle or (watcher and not until()):
            coordinator.add(watcher.arrivals(coordinator.busy) if watcher else ())
            coordinator.turn()
            is_due = (watcher and coordinator.is_idle) or time.monotonic() > summarised_at + _SUMMARY_SECONDS
            if is_due and coordinator.ended_count > summarised_count:
                summarise()
                summarised_count, summarised_at = coordinator.ended_count, time.monotonic()
    except BaseException as error:
        pool.close()
        kept, summary = coordinator.abandon(), summarise().summary
        if kept:
            others = f" and {len(kept) - 1} more like it" * (len(kept) > 1)
            error.add_note(f"the work so far is in {kept[0]}{others}, and the same command goes on from it")
        error.add_note(f"the summary is {summary}" if summary else "no summary could be written")
        raise
    return summarise()
