"""Serving the review page of one source, on this machine alone."""

import html
import logging
import secrets
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hdrtv.converter import Converter
from hdrtv.errors import HdrtvError, SettingError, install_hint
from hdrtv.files.staging import Name, as_text
from hdrtv.media.container import INDEXED, family, open_input
from hdrtv.media.read.source import probe_source
from hdrtv.media.read.survey import surveyed
from hdrtv.options import ConverterOptions, ReviewOptions
from hdrtv.review.command import Command
from hdrtv.review.frames import FrameViewer
from hdrtv.review.scan import Scan
from hdrtv.shots.conform import read_cuts

if TYPE_CHECKING:
    from werkzeug.serving import BaseWSGIServer

_LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Server:
    address: str  # The page's URL, including the token.
    trims_path: Path
    _server: "BaseWSGIServer"

    def run(self, open_browser: bool = False) -> None:
        """Serve until `stop` is called, or the process is interrupted."""
        with tempfile.TemporaryDirectory(prefix="hdrtv-") as folder:
            if open_browser:  # Through a private file, since any user of the machine can read a command line.
                page = Path(folder) / "review.html"
                page.write_text(f'<meta http-equiv="refresh" content="0; url={html.escape(self.address)}">')
                threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
            self._server.serve_forever(poll_interval=0.1)

    def stop(self) -> None:
        self._server.shutdown()


@contextmanager
def serving(source: Name, **options: Any) -> Iterator[Server]:
    if not (find_spec("flask") and find_spec("tomlkit")):
        raise HdrtvError(f"hdrtv review needs Flask and tomlkit; {install_hint('review')}")
    from werkzeug.serving import make_server

    from hdrtv.review.app import make_app
    from hdrtv.review.document import Document

    chosen = ReviewOptions.checked(options)
    token = secrets.token_urlsafe(24)
    info = probe_source(Path(as_text(source)), chosen.reading)
    document = Document(chosen, info)
    cuts = read_cuts(Path(chosen.edl), info) if chosen.edl else None
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # Werkzeug would print every address, token and all.
    with ExitStack() as stack:
        try:
            listener = stack.enter_context(socket.create_server((_LOOPBACK, chosen.port)))
        except OSError as error:
            raise SettingError(f"cannot listen on port {chosen.port}: {error.strerror}") from error
        converter = stack.enter_context(Converter(**chosen.part(ConverterOptions)))
        viewer = stack.enter_context(closing(FrameViewer(converter, info)))
        threading.Thread(target=_make_seekable, args=[viewer], name="hdrtv-survey", daemon=True).start()
        scan = stack.enter_context(closing(Scan(chosen, info, cuts)))
        port = listener.getsockname()[1]
        server = make_server(
            _LOOPBACK,
            port,
            make_app(viewer, scan, document, Command(chosen, info.path), token),
            threaded=True,
            fd=listener.fileno(),
        )
        server.handle_error = lambda *_: None  # type: ignore[method-assign]  # Only broken connections come here.
        stack.callback(server.server_close)
        yield Server(f"http://{_LOOPBACK}:{port}/?token={token}", document.path, server)


def _make_seekable(viewer: FrameViewer) -> None:
    """Survey the keyframes of a file that has no index. Until then, every jump reads it from its start."""
    with suppress(HdrtvError):
        with open_input(viewer.info.path) as container:
            has_index = family(container) in INDEXED
        if not has_index:
            viewer.info = surveyed(viewer.info)
