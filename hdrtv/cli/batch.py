"""`hdrtv batch`."""

from dataclasses import fields
from typing import Annotated

from typer import Argument, Context, Exit, Option

import hdrtv
from hdrtv.cli import flags as options
from hdrtv.cli.batch_display import batch_table, showing_progress
from hdrtv.cli.reports import NOT_MET
from hdrtv.cli.terminal import say
from hdrtv.errors import SettingError
from hdrtv.options import Settings

TlsFile = Annotated[str | None, Option(metavar="PEM", help="For a tls:// scheduler.")]


def batch(
    context: Context,
    paths: Annotated[
        list[str],
        Argument(metavar="IN OUT | JOB.toml [IN OUT]", help="Two folders, a job file, or a job for two folders."),
    ],
    dry_run: Annotated[bool, Option("--dry-run", help="Show the plan, collisions and a disk estimate.")] = False,
    name: Annotated[str | None, Option(help="Of each output, such as {folder}/{stem}_hdr10.{ext}.")] = None,
    references: Annotated[
        str | None, Option(metavar="FOLDER", help="Audit against the files of the same names.")
    ] = None,
    check: Annotated[bool, Option("--check", help="Run hdrtv check on each output.")] = False,
    watch: Annotated[bool, Option("--watch", help="Go on converting files as they arrive.")] = False,
    settle: Annotated[float, Option(help="How many seconds an arriving file must stay unchanged.")] = 10.0,
    workers: Annotated[int | None, Option(help="How many processes to run on this machine.")] = None,
    threads: Annotated[int | None, Option(help="How many threads each worker uses.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    tls_ca: TlsFile = None,
    tls_cert: TlsFile = None,
    tls_key: TlsFile = None,
    model: options.Model = Settings.model,
    look: options.Look = None,
    peak: options.Peak = Settings.peak,
    white: options.White = Settings.white,
    strength: options.Strength = Settings.strength,
    transfer: options.Transfer = Settings.transfer,
    gamut: options.Gamut = None,
    codec: options.Codec = Settings.codec,
    crf: options.Crf = Settings.crf,
    preset: options.Preset = Settings.preset,
    lossless: options.Lossless = False,
    encoder: options.Encoder = Settings.encoder,
    encoder_params: options.EncoderParams = "",
    picture_format: options.PictureFormat = None,
    chunk_seconds: options.ChunkSeconds = None,
    drop: options.Drop = None,
    source_matrix: options.SourceMatrix = None,
    source_primaries: options.SourcePrimaries = None,
    source_transfer: options.SourceTransfer = None,
    source_range: options.SourceRange = None,
    deinterlace: options.Deinterlace = Settings.deinterlace,
    start: options.Start = None,
    duration: options.Duration = None,
    fps: options.Fps = None,
    salvage: options.Salvage = False,
    engine: options.Engine = Settings.engine,
    device: options.Device = None,
    precision: options.Precision = Settings.precision,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace outputs that are stale, or not ours.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the summary as JSON.")] = False,
) -> None:
    """Convert a folder, or run a job file. The same command goes on after an interruption."""
    job, *folders = paths if paths[0].lower().endswith(".toml") else (None, *paths)
    if len(folders) != 2 and (folders or not job):
        raise SettingError("batch takes IN OUT, or JOB.toml, or JOB.toml IN OUT")
    own = {key: value for key, value in context.params.items() if key not in ("paths", "as_json")}
    for key in (each.name for each in fields(Settings)):
        if (given := context.get_parameter_source(key)) and given.name == "DEFAULT":
            del own[key]  # Or it would replace the job file's.
    with showing_progress() as show:
        result = hdrtv.run_batch(*folders, job=job, on_progress=show, **own)
    for notice in result.notices:
        say(f"note: {notice}")
    for problem in result.problems:
        say(f"hdrtv: {problem}")
    print(result.to_json() if as_json else batch_table(result))
    if result.verdict == "fail":
        raise Exit(1 if result.failed else NOT_MET)
