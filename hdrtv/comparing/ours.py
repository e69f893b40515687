"""Our own conversions as candidates. They are made as they are read, so no file is written."""

from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from hdrtv.conversion.plan import presentation
from hdrtv.conversion.stills import convert_still
from hdrtv.conversion.stream import converted, frames_of
from hdrtv.converter import Converter
from hdrtv.frames import FrameBatch
from hdrtv.notices import Notify
from hdrtv.options import ConverterOptions, Options
from hdrtv.qc.footage import Footage
from hdrtv.shots.trims.timeline import Timeline


class NamedConverter:
    """A model or a look, with a converter for each transfer that a reference has asked for."""

    def __init__(self, name: str, options: dict[str, object]) -> None:
        self.name = name
        self._options = options
        self._converters: dict[str, tuple[Converter, Options]] = {}
        self.for_transfer("pq")  # A wrong name is refused before any work.

    def for_transfer(self, transfer: str) -> tuple[Converter, Options]:
        if transfer not in self._converters:
            options = Options.checked(self._options | {"transfer": transfer})
            self._converters[transfer] = Converter(**options.part(ConverterOptions)), options
        return self._converters[transfer]

    def close(self) -> None:
        for converter, _ in self._converters.values():
            converter.close()


class Conversion(Footage):
    """An SDR source as `hdrtv convert --lossless` would write it, in the transfer of a reference."""

    def __init__(self, named: NamedConverter, source: Path, transfer: str, notify: Notify) -> None:
        super().__init__(source, notify, sdr=True)
        assert self._info
        self._converter, options = named.for_transfer("hlg" if transfer == "HLG" else "pq")
        self._format = self._info.format if self.is_still else presentation(options, self._info, notify).format
        self.name = named.name
        self.size = self._format.width, self._format.height
        self.transfer = transfer

    def _batches(self) -> Generator[FrameBatch, None, None]:
        assert self._info
        converter = self._converter
        if self.is_still:
            with closing(super()._batches()) as batches:
                yield convert_still(converter, self._info, Timeline(), batches, self._notify)[0].converted
            return
        engine = converter.open(self._info.format, self._format, self._notify, needs=converter.needs_for([]))
        with converted(converter, engine, self._info, Timeline(), self._notify) as results:
            yield from frames_of(results)
