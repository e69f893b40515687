"""Carrying chapters. FFmpeg reads only the top level of Matroska's, in one language, so those are read here."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import groupby
from typing import TYPE_CHECKING

from av.container import InputContainer

from hdrtv.media.container import fraction
from hdrtv.media.syntax.matroska import CHAPTER, CHAPTER_DISPLAY, CHAPTERS, EDITION, Element, number
from hdrtv.media.write.window import Window

if TYPE_CHECKING:
    from av.container.core import Chapter

_START = 0x91
_END = 0x92
_TITLE = 0x85
_TRACKS = 0x8F
_IS_HIDDEN = 0x98
_IS_DEFAULT = 0x45DB
_NANOSECOND = Fraction(1, 10**9)
_NEVER = Fraction(10**9)


def is_nested(header: Element) -> bool:
    return any(each.all(CHAPTER) for edition in header.at(CHAPTERS).all(EDITION) for each in edition.all(CHAPTER))


def matroska_chapters(header: Element, window: Window) -> list[Element]:
    """Give the source's editions and chapters, with their times moved and cut to the window."""
    editions = [_within(edition, _NEVER, window) for edition in header.at(CHAPTERS).all(EDITION)]
    kept = [edition for edition in editions if edition.all(CHAPTER)]
    return [Element(CHAPTERS, b"", kept)] if kept else []


def _spans(parent: Element, parent_end: Fraction) -> Iterator[tuple[Element, Fraction, Fraction]]:
    chapters = parent.all(CHAPTER)
    starts = [int(each.at(_START)) * _NANOSECOND for each in chapters]
    for chapter, start, following in zip(chapters, starts, [*starts[1:], parent_end], strict=False):
        yield chapter, start, int(chapter.at(_END)) * _NANOSECOND or max(start, following)


def _within(parent: Element, parent_end: Fraction, window: Window) -> Element:
    children = [child for child in parent.children if child.kind not in (CHAPTER, _TRACKS)]
    for chapter, start, end in _spans(parent, parent_end):
        if window.overlaps(start, end):
            children.append(moved := _within(chapter, end, window))
            for kind, time in zip((_START, _END), window.clamp(start, end), strict=True):
                if chapter.all(kind):
                    moved.put(number(kind, max(0, round((time - window.origin) / _NANOSECOND))))
    return Element(parent.kind, b"", children)


def _flattened(parent: Element, parent_end: Fraction) -> Iterator[tuple[Fraction, str]]:
    for chapter, start, end in _spans(parent, parent_end):
        if not int(chapter.at(_IS_HIDDEN)):
            yield start, chapter.at(CHAPTER_DISPLAY, _TITLE).text
            yield from _flattened(chapter, end)


def listed_chapters(source: InputContainer, header: Element, window: Window) -> "list[Chapter]":
    """List the chapters on one level, as PyAV takes them. One that starts with its parent is named after both."""
    spans = [
        (each["start"] * fraction(each["time_base"]), each["end"] * fraction(each["time_base"]), each["metadata"])
        for each in source.chapters()
    ]
    if is_nested(header):
        edition = max(header.at(CHAPTERS).all(EDITION), key=lambda each: int(each.at(_IS_DEFAULT)))
        marks = groupby(sorted(_flattened(edition, _NEVER), key=lambda mark: mark[0]), lambda mark: mark[0])
        titles = {start: ": ".join(title for _, title in own if title) for start, own in marks}
        ends = [*list(titles)[1:], Fraction(source.duration or 0, 10**6)]
        spans = [(start, end, {"title": title}) for (start, title), end in zip(titles.items(), ends, strict=False)]
    chapters: list[Chapter] = []
    for start, end, tags in spans:
        if window.overlaps(start, end):
            first, last = (max(0, round(1000 * (time - window.origin))) for time in window.clamp(start, end))
            chapters.append(
                {
                    "id": len(chapters) + 1,
                    "metadata": tags,
                    "start": first,
                    "end": max(first, last),
                    "time_base": Fraction(1, 1000),
                }
            )
    return chapters
