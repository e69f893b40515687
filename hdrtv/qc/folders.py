"""Checking each file of a folder, as one report."""

from collections.abc import Callable
from os import fspath
from pathlib import Path

import hdrtv
from hdrtv.errors import InputError
from hdrtv.media.container import is_picture, is_video
from hdrtv.media.read.sequence import visible_entries
from hdrtv.notices import Notice, NoticeKind
from hdrtv.reports.report import FileReport, QualityReport, Series, shown


def check_folder(folder: Path, check: Callable[[Path], QualityReport]) -> QualityReport:
    """Each video or picture becomes one finding, and one that cannot be read is a failed one."""
    entries = visible_entries(folder)
    paths = [each for each in entries if (is_video(each) or is_picture(each)) and not each.is_dir()]
    if not paths:
        raise InputError(f"{folder} has no videos or pictures in it")
    notices = []
    if skipped := sorted(set(entries) - set(paths)):
        text = f"skipped {len(skipped)} entries that are not videos or pictures, such as {skipped[0].name}"
        notices.append(Notice(NoticeKind.LEFT_OUT, text))
    files = []
    series = Series()
    for path in paths:
        try:
            report = check(path)
        except InputError as error:
            files.append(FileReport.of_error(path.name, error))
            continue
        measures = [f"{report.conventions[key][0]} {shown(value)}" for key, value in report.summary.items()]
        files.append(FileReport(path.name, report.summary, report.findings, report.facts, ", ".join(measures[:2])))
        series.extend(report.series, len(series.frames), f"{path.name} ")
        notices += [Notice(each.kind, f"{path.name}: {each.detail}") for each in report.notices]
    facts = {"folder": fspath(folder), "frames": len(series.frames), "hdrtv": hdrtv.__version__}
    findings = [each.finding for each in files]
    return QualityReport("check", fspath(folder), facts, {}, {}, findings, notices, series, [], files)
