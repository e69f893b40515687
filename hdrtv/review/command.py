"""The command that converts what the page shows."""

import os
import shlex
import subprocess
from itertools import count
from pathlib import Path

from hdrtv.media.write.containers import suffixes_for
from hdrtv.options import FileOptions, ReviewOptions
from hdrtv.schema import as_flag


class Command:
    """The `hdrtv convert` command line for the review's options.

    It can be run from any folder, and repeatedly: its output is a name that was free when the page was served.
    """

    def __init__(self, options: ReviewOptions, source: Path) -> None:
        stem = f"{source.stem.replace('%', '')}_{'hlg' if options.transfer == 'hlg' else 'hdr10'}"
        names = (Path(f"{stem}{f'_{number}' * (number > 1)}{suffixes_for(options.codec)[0]}") for number in count(1))
        output = next(each for each in names if not os.path.lexists(each))
        self._words = ["hdrtv", "convert", str(source.absolute()), str(output.absolute()), "--overwrite"]
        for name, given in options.given().items():
            if name in FileOptions.model_fields and name != "trims" and given is not False and given is not None:
                for value in given if isinstance(given, list) else [given]:
                    is_file = name in ("model", "look") and Path(value).is_file()
                    shown = Path(value).absolute() if is_file else value
                    self._words.append(as_flag(name) if value is True else f"{as_flag(name)}={shown}")

    def with_trims(self, trims: Path | None) -> str:
        """Give the command with this trims file, if any, quoted for this system's shell."""
        words = self._words + (["--trims", str(trims.absolute())] if trims else [])
        return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
