"""`hdrtv.compare`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import hdrtv
from hdrtv.comparing.ranking import Ranking
from hdrtv.errors import SettingError
from hdrtv.files.staging import Name, as_text
from hdrtv.metrics.scores import CONVENTIONS
from hdrtv.notices import Notify, OnProgress, ignore
from hdrtv.options import MAX_CANDIDATES, CompareOptions
from hdrtv.qc.footage import Footage
from hdrtv.qc.panels import comparison_panels
from hdrtv.qc.scoring import MoreCandidates, Scoring
from hdrtv.qc.titles import Title, titles_of
from hdrtv.reports.comparison import Comparison
from hdrtv.reports.report import FileReport, Panels, Shot


def compare(
    reference: Name, *candidates: Name | Sequence[Name], on_progress: OnProgress = ignore, **options: Any
) -> Comparison:
    """Rank HDR videos, pictures, or folders of either, against one reference. docs/compare.md explains the options.

    >>> found = compare("samples/room_hdr.mkv", source="samples/room_sdr.mp4", model=["bt2446a", "direct"], every=25)
    >>> sorted(each.name for each in found.candidates)
    ['bt2446a', 'direct']
    """
    chosen = CompareOptions.checked(options)
    groups = ([each] if isinstance(each, str | PathLike) else each for each in candidates)
    paths = [Path(as_text(each)) for group in groups for each in group]
    names = _distinct([*paths, *(Path(as_text(value)) for _, value in chosen.conversions)])
    if not 1 <= len(names) <= MAX_CANDIDATES:
        raise SettingError(
            f"compare takes from 1 to {MAX_CANDIDATES} candidates: files, or --model and --look with --source"
        )
    source = Path(chosen.source) if chosen.source else None
    titles = titles_of(Path(as_text(reference)), paths, source, chosen.offset)
    ranking = Ranking(names, chosen.rank_by)
    failed = []
    with ExitStack() as stack:
        scoring = Scoring(titles, chosen, _our_conversions(chosen, names[len(paths) :], stack), with_shots=True)
        for result in scoring.results(on_progress):
            if result.error:
                failed.append(FileReport.of_error(result.title.name, result.error))
            else:
                ranking.add(result)
    ranked, method = ranking.candidates([each.summary() for each in scoring.totals])
    order = {names.index(each.name): each.name for each in ranked}
    facts = {
        "reference": fspath(reference),
        "source": chosen.source and fspath(chosen.source),
        "files": list(map(fspath, paths)),
        "frames": len(ranking.series.frames),
        "rank_by": chosen.rank_by,
        "intervals": method,
        **{name: getattr(chosen, name) for name in ("every", "align", "match_exposure")},
        "hdrtv": hdrtv.__version__,
    }
    findings = [each.finding for each in failed]
    shots = [Shot(each.at, "", Panels(partial(comparison_panels, each, order))) for each in scoring.shown]
    notices = [*scoring.notices, *ranking.notices]
    summary = ranked[0].summary
    return Comparison(
        "compare",
        fspath(reference),
        facts,
        summary,
        CONVENTIONS,
        findings,
        notices,
        ranking.series,
        shots,
        failed,
        ranked,
    )


def _our_conversions(options: CompareOptions, names: Sequence[str], stack: ExitStack) -> MoreCandidates | None:
    if not names:
        return None
    from hdrtv.comparing.ours import Conversion, NamedConverter  # Files alone need no converter.

    converters = [
        stack.enter_context(closing(NamedConverter(name, {key: value})))
        for name, (key, value) in zip(names, options.conversions, strict=True)
    ]

    def of(title: Title, reference: Footage, notify: Notify) -> Iterator[Footage]:
        assert title.source
        return (Conversion(named, title.source, reference.transfer, notify) for named in converters)

    return of


def _distinct(paths: Sequence[Path]) -> list[str]:
    """Name each by its last part, or with its folder if another has that name, or else with a number."""
    last = [path.name or path.resolve().name for path in paths]
    names = [
        f"{path.parent.name}/{name}" if last.count(name) > 1 and path.parent.name else name
        for path, name in zip(paths, last, strict=True)
    ]
    seen: Counter[str] = Counter()
    for number, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            names[number] += f" ({seen[name]})"
    return names
