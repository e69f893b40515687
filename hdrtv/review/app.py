"""The page's routes. Every request needs the token, and none can name a file."""

import io
import json
import secrets
import threading
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from flask import Flask, Response, abort, request
from PIL import Image

from hdrtv.errors import HdrtvError, SettingError
from hdrtv.frames import hdr_picture_format
from hdrtv.media.pictures import encoded_picture
from hdrtv.media.read.positions import seconds_at, source_timecode
from hdrtv.options import TIME_FORMS, PictureOptions, is_time
from hdrtv.quality import views
from hdrtv.review.document import Document
from hdrtv.review.frames import FrameViewer, Shown
from hdrtv.review.scan import Scan
from hdrtv.schema import extra_of
from hdrtv.text import printable

MAX_REQUEST_BYTES = 2 << 20
_STATIC = Path(__file__).parent / "static"
_FILES = {"page.css": "text/css", "page.js": "text/javascript", "pictures.js": "text/javascript"}
_CONTROLS = ("midtones", "highlights", "saturation", "strength", "white")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' blob: data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def make_app(viewer: FrameViewer, scan: Scan, document: Document, token: str) -> Flask:
    app, one_at_a_time, info = Flask(__name__, static_folder=None), threading.Lock(), viewer.info
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    app.json.sort_keys = False  # type: ignore[attr-defined]

    @app.before_request
    def guard() -> None:
        """Another site can reach this port by a name of its own, or post to it from a page in the same browser."""
        hosts = [f"{name}:{request.environ['SERVER_PORT']}" for name in ("127.0.0.1", "localhost")]
        host, origin = request.headers.get("Host"), request.headers.get("Origin")
        has_token = secrets.compare_digest(request.args.get("token", "").encode(), token.encode())
        if not has_token or host not in hosts or origin not in (None, f"http://{host}"):
            abort(403)

    @app.after_request
    def label(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.errorhandler(HdrtvError)
    def refuse(error: HdrtvError) -> tuple[Any, int]:
        return {"error": printable(str(error))}, 422

    @app.get("/")
    def page() -> str:
        return (_STATIC / "page.html").read_text("utf-8").replace("TOKEN", token)

    @app.get("/<name>")
    def static_file(name: str) -> Response:
        return Response((_STATIC / name).read_bytes(), mimetype=_FILES[name]) if name in _FILES else abort(404)

    @app.get("/api/programme")
    def programme() -> dict[str, Any]:
        options, fields = viewer.converter.options, PictureOptions.model_fields
        controls = [
            {"name": name, "help": fields[name].description, "within": extra_of(fields[name])["within"]}
            for name in _CONTROLS
        ]
        with one_at_a_time:
            loaded = document.load()
        return loaded | {
            "name": printable(info.path.name),
            "file": printable(str(document.path)),
            "command": printable(document.command()),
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
    def scanned() -> dict[str, Any]:
        return scan.state()

    @app.get("/api/thumbnail/<int:frame>")
    def thumbnail(frame: int) -> Response:
        picture = scan.thumbnail(frame) or abort(404)
        return Response(picture, mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=86400"})

    def go_to(time: Any) -> None:
        if isinstance(time, bool) or not (isinstance(time, str | int | float) and is_time(time)):
            raise SettingError(f"a time must be {TIME_FORMS}")
        viewer.go_to(max(Fraction(0), seconds_at(info, time)))

    @app.post("/api/frame")
    def frame() -> Response:
        """Planes of uint16: PQ R', G' and B', and the graphics mask. With `hdr`, a PQ PNG follows them."""
        asked = _body()
        with one_at_a_time, scan.giving_way():
            timeline = document.timeline(asked.get("trims"))
            go_to(asked.get("at"))
            shown, about = viewer.converted(timeline), _about(viewer)
        about |= {"width": shown.pq.shape[2], "height": shown.pq.shape[1]} | _levels(shown, viewer)
        body = shown.pq.astype("<u2").tobytes() + shown.graphics.astype("<u2").tobytes()
        if asked.get("hdr"):
            format = hdr_picture_format(about["width"], about["height"])
            body += encoded_picture("png", np.moveaxis(shown.pq, 0, -1), format, Fraction(1), quick=True)
        return Response(body, mimetype="application/octet-stream", headers={"X-Frame": json.dumps(about)})

    @app.post("/api/source")
    def source() -> Response:
        with one_at_a_time, scan.giving_way():
            go_to(_body().get("at"))
            Image.fromarray(viewer.source()).save(file := io.BytesIO(), "BMP")
        return Response(file.getvalue(), mimetype="image/bmp")

    @app.post("/api/save")
    def save() -> dict[str, str]:
        with one_at_a_time:
            return {"revision": document.save(_body().get("trims"), _body().get("revision"))}

    return app


def _body() -> Any:
    return body if isinstance(body := request.get_json(), dict) else abort(400)


def _about(viewer: FrameViewer) -> dict[str, Any]:
    previous = viewer.previous_seconds
    about = {"seconds": float(viewer.seconds), "previous": None if previous is None else float(previous)}
    return about | {"timecode": source_timecode(viewer.info, viewer.seconds)}


def _levels(shown: Shown, viewer: FrameViewer) -> dict[str, float]:
    if viewer.converter.options.transfer != "pq":
        return {}
    format = viewer.info.format
    return {"peak": shown.light.peak_nits, "average": shown.light.sum_nits / (format.width * format.height)}
