"""The page's routes. Every request needs the token, and none can name a file."""

import io
import json
import re
import secrets
import threading
from dataclasses import asdict
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from flask import Flask, Response, abort, request
from PIL import Image

from hdrtv.errors import HdrtvError, SettingError
from hdrtv.frames import output_picture_format
from hdrtv.media.pictures import encoded_picture
from hdrtv.media.read.positions import TOLERANCE, seconds_at, source_timecode
from hdrtv.options import TIME_FORMS, PictureOptions, is_time
from hdrtv.reports import views
from hdrtv.review.command import Command
from hdrtv.review.document import DRAFT_NAME, Conflict, Document
from hdrtv.review.frames import FrameViewer
from hdrtv.review.scan import Scan
from hdrtv.schema import extra_of
from hdrtv.shots.trims.timeline import exact_length_of
from hdrtv.text import printable

MAX_REQUEST_BYTES = 2 << 20
_STATIC = Path(__file__).parent / "static"
_SCRIPTS = ("pictures.js", "state.js", "server.js", "show.js", "input.js")
_FILES = {"page.css": "text/css"} | dict.fromkeys(_SCRIPTS, "text/javascript")
_CONTROLS = ("midtones", "highlights", "saturation", "strength", "white")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' blob: data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def make_app(viewer: FrameViewer, scan: Scan, document: Document, command: Command, token: str) -> Flask:
    app = Flask(__name__, static_folder=None)
    viewer_lock = threading.Lock()
    info = viewer.info
    document_lock = threading.Lock()
    exact_length = cache(lambda: exact_length_of(info))
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    app.json.sort_keys = False  # type: ignore[attr-defined]

    @app.before_request
    def guard() -> None:
        """Refuse a request without the token, or with a foreign host or origin.

        Another site can reach this port by a name of its own, or post to it from a page in the same browser.
        """
        hosts = [f"{name}:{request.environ['SERVER_PORT']}" for name in ("127.0.0.1", "localhost")]
        host = request.headers.get("Host")
        origin = request.headers.get("Origin")
        has_token = secrets.compare_digest(request.args.get("token", "").encode(), token.encode())
        if not has_token or host not in hosts or origin not in (None, f"http://{host}"):
            abort(403)

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.errorhandler(HdrtvError)
    def refuse(error: HdrtvError) -> tuple[dict[str, str], int]:
        return {"error": printable(str(error))}, 422

    @app.get("/")
    def page() -> str:
        return (_STATIC / "page.html").read_text("utf-8").replace("TOKEN", token)

    @app.get("/<name>")
    def static_file(name: str) -> Response:
        return Response((_STATIC / name).read_bytes(), mimetype=_FILES[name]) if name in _FILES else abort(404)

    @app.get("/api/programme")
    def programme() -> dict[str, object]:
        options = viewer.converter.options
        fields = PictureOptions.model_fields
        controls = [
            {"name": name, "help": fields[name].description, "within": extra_of(fields[name])["within"]}
            for name in _CONTROLS
        ]
        with document_lock:
            saved = document.load()
            draft = document.newest_draft()
        scan.follow(document.timeline(saved.trims))
        own_draft = secrets.token_hex(4)
        paths = {"plain": None, "saved": document.path, "draft": document.draft_path(own_draft)}
        return {
            "saved": asdict(saved),
            "draft": draft and asdict(draft),
            "draftName": own_draft,
            "name": printable(info.path.name),
            "file": printable(str(document.path)),
            "commands": {name: printable(command.with_trims(path)) for name, path in paths.items()},
            "size": info.own_shape[:2],
            "pictureShares": info.picture_shares,
            "seconds": info.seconds_in_header,
            "framesExpected": info.frames_expected,
            "rate": float(info.frame_rate),
            "shape": float(info.shape.ratio),
            "controls": controls,
            "settings": {name: getattr(options, name) for name in (*_CONTROLS, "graphics", "peak")},
            "looks": document.looks,
            "views": views.for_a_page(),
        }

    @app.get("/api/scan")
    def scanned() -> dict[str, object]:
        return scan.state()

    @app.get("/api/thumbnail/<int:frame>")
    def thumbnail(frame: int) -> Response:
        picture = scan.thumbnail(frame) or abort(404)
        return Response(picture, mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=86400"})

    def seconds_of(time: object) -> Fraction:
        if isinstance(time, bool) or not (isinstance(time, str | int | float) and is_time(time)):
            raise SettingError(f"a time must be {TIME_FORMS}")
        return seconds_at(info, time)

    def go_to(time: object) -> None:
        viewer.go_to(max(Fraction(0), seconds_of(time)))
        scan.looked_at = float(viewer.seconds)

    @app.post("/api/time")
    def typed_time() -> dict[str, object]:
        """Read a time that the user typed. Only the end of a range may fall on the programme's end."""
        seconds = seconds_of(_body().get("time"))
        spare = TOLERANCE if _body().get("isEnd") else -TOLERANCE
        if seconds < -TOLERANCE:
            raise SettingError(f"The programme starts at {source_timecode(info, Fraction(0))}.")
        is_well_inside = seconds + 1 < (info.seconds_in_header or 0)
        if not is_well_inside and (length := exact_length()) is not None and seconds > length + spare:
            raise SettingError(f"The programme ends at {source_timecode(info, length)}.")
        return {"seconds": float(seconds), "timecode": source_timecode(info, seconds)}

    @app.post("/api/frame")
    def frame() -> Response:
        """Send a converted frame as uint16 planes: PQ R', G', B' and the graphics mask. `hdr` appends a PQ PNG."""
        asked = _body()
        with viewer_lock, scan.paused():
            timeline = document.timeline(asked.get("trims"))
            go_to(asked.get("at"))
            shown = viewer.converted(timeline)
            about = _frame_times(viewer)
        _, height, width = shown.pq.shape
        about |= {"width": width, "height": height}
        about |= {"peak": shown.peak_nits, "average": shown.average_nits}
        body = shown.pq.astype("<u2").tobytes() + shown.graphics.astype("<u2").tobytes()
        if asked.get("hdr"):
            format = output_picture_format(width, height)
            body += encoded_picture("png", np.moveaxis(shown.pq, 0, -1), format, Fraction(1), quick=True)
        return Response(body, mimetype="application/octet-stream", headers={"X-Frame": json.dumps(about)})

    @app.post("/api/source")
    def source() -> Response:
        with viewer_lock, scan.paused():
            go_to(_body().get("at"))
            Image.fromarray(viewer.source()).save(file := io.BytesIO(), "BMP")
        return Response(file.getvalue(), mimetype="image/bmp")

    @app.post("/api/draft")
    def draft() -> dict[str, str]:
        """Keep the page's unsaved trims, or drop its draft if it has none. It takes over the drafts in `replaces`."""
        asked = _body()
        timeline = document.timeline(asked.get("trims"))
        replaced = asked.get("replaces", [])
        if not isinstance(replaced, list):
            abort(400)
        names = [asked.get("name"), *replaced]
        revision = asked.get("revision")
        if not (_all_match(DRAFT_NAME, names) and _all_match("[0-9a-f]*", [revision])):
            abort(400)
        scan.follow(timeline)
        with document_lock:
            if asked.get("unsaved"):
                document.keep_draft(names.pop(0), asked["trims"], revision)
            for name in names:
                document.drop_draft(name)
        return {}

    @app.post("/api/save")
    def save() -> tuple[dict[str, object], int]:
        """Save the trims. If the file has changed, answer with its new version, or why that cannot be read."""
        with document_lock:
            try:
                return {"revision": document.save(_body().get("trims"), _body().get("revision"))}, 200
            except Conflict:
                return {"theirs": asdict(document.load()), "looks": document.looks}, 409

    return app


def _body() -> Any:
    return body if isinstance(body := request.get_json(), dict) else abort(400)


def _all_match(pattern: str, values: list[object]) -> bool:
    return all(isinstance(each, str) and re.fullmatch(pattern, each) for each in values)


def _frame_times(viewer: FrameViewer) -> dict[str, object]:
    previous = viewer.previous_seconds
    return {
        "seconds": float(viewer.seconds),
        "timecode": source_timecode(viewer.info, viewer.seconds),
        "end": float(viewer.end_seconds),
        "endTimecode": source_timecode(viewer.info, viewer.end_seconds),
        "previous": None if previous is None else float(previous),
    }
