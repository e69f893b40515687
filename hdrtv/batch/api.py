"""`hdrtv.run_batch`: convert many files on a pool of workers."""

import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from hdrtv.batch.cluster import ClusterPool, Tls, check_address
from hdrtv.batch.coordinator import Coordinator, Pool
from hdrtv.batch.forecast import forecast
from hdrtv.batch.items import Listing, list_items
from hdrtv.batch.job_file import BatchJob, load_job
from hdrtv.batch.local import LocalPool, plan_gpus
from hdrtv.batch.results import BatchProgress, BatchResult
from hdrtv.batch.summary import write_summary
from hdrtv.batch.watch import Watcher
from hdrtv.converter import Converter
from hdrtv.errors import HdrtvError, InputError, SettingError
from hdrtv.files.staging import Name, as_text, work_folder, writing
from hdrtv.notices import ignore
from hdrtv.options import ConverterOptions, Options, RunOptions
from hdrtv.threads import usable_cores

_SUMMARY_SECONDS = 30


def run_batch(
    source: Name | None = None,
    output: Name | None = None,
    *,
    job: Name | None = None,
    until: Callable[[], bool] = lambda: False,
    on_progress: Callable[[BatchProgress], None] = ignore,
    **options: Any,
) -> BatchResult:
    """Convert the folder `source` into `output`, or run a `job` file. `options` are the command's flags.

    A file that fails is in the result, and the others go on. Only a fault of the job itself raises `HdrtvError`.
    With `watch`, it returns when `until` gives True and no file is waiting or running. docs/batch.md has the rest.
    """
    if job is None and (source is None or output is None):
        raise SettingError("give a folder to convert and one to write to, or a job file")
    run = RunOptions.checked({name: options.pop(name) for name in RunOptions.model_fields if name in options})
    tls = (_path(run.tls_ca), _path(run.tls_cert), _path(run.tls_key))
    watch = run.watch
    if run.scheduler:
        check_address(run.scheduler, tls)
    plan = load_job(_path(job), _path(source), _path(output), run, options)
    listing = list_items(plan, watch and not run.dry_run)
    if run.dry_run:
        return forecast(plan, listing)
    if listing.problems and not watch:
        more = len(listing.problems) - 1
        raise InputError(listing.problems[0] + (f" (--dry-run lists {more} more)" if more else ""))
    with writing(plan.output):
        plan.output.mkdir(parents=True, exist_ok=True)
        with work_folder(plan.output):
            pass
    with closing(_open_pool(plan, listing, run, tls)) as pool:
        return _run_to_end(plan, listing, pool, Watcher(plan, run.settle) if watch else None, until, on_progress)


def _path(name: Name | None) -> Path | None:
    return None if name is None else Path(as_text(name))


def _open_pool(job: BatchJob, listing: Listing, run: RunOptions, tls: Tls) -> Pool:
    option_sets = [item.options for item in listing.items] or [Options.checked(job.defaults.options)]
    # Loading the models here refuses bad weights once, rather than for every file.
    distinct = {(each.model_files, each.lut_coding, each.transfer): each for each in option_sets}.values()
    digests = {each.model_files: Converter(**each.part(ConverterOptions)).digest for each in distinct}
    if run.scheduler:
        return ClusterPool(run.scheduler, tls, run.threads, digests)
    return LocalPool(usable_cores(), run.workers, run.threads, plan_gpus(option_sets))


def _run_to_end(
    job: BatchJob,
    listing: Listing,
    pool: Pool,
    watcher: Watcher | None,
    until: Callable[[], bool],
    on_progress: Callable[[BatchProgress], None],
) -> BatchResult:
    coordinator = Coordinator(pool, on_progress)
    started = time.monotonic()

    def summarise() -> BatchResult:
        seconds = round(time.monotonic() - started, 3)
        problems = () if watcher else tuple(listing.unreadable)
        result = BatchResult(tuple(coordinator.results.values()), seconds, problems, tuple(listing.notices))
        try:
            return write_summary(
                result, job.output, [job.inputs, job.references, *(vars(rule) for rule in (job.defaults, *job.rules))]
            )
        except HdrtvError as error:  # The disk may be full, and then the files' own errors matter most.
            return BatchResult(result.files, seconds, (*problems, str(error)), result.notices)

    summarised_count = 0
    summarised_at = started
    try:
        coordinator.add(() if watcher else listing.items)
        while not coordinator.is_idle or (watcher and not until()):
            coordinator.add(watcher.arrivals(coordinator.busy) if watcher else ())
            coordinator.turn()
            is_due = (watcher and coordinator.is_idle) or time.monotonic() > summarised_at + _SUMMARY_SECONDS
            if is_due and coordinator.ended_count > summarised_count:
                summarise()
                summarised_count = coordinator.ended_count
                summarised_at = time.monotonic()
    except BaseException as error:
        pool.close()
        kept = coordinator.abandon()
        summary = summarise().summary
        if kept:
            others = f" and {len(kept) - 1} more like it" if len(kept) > 1 else ""
            error.add_note(f"the work so far is in {kept[0]}{others}, and the same command goes on from it")
        error.add_note(f"the summary is {summary}" if summary else "no summary could be written")
        raise
    return summarise()
