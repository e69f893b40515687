"""Real coding damage, for training: frames through a delivery codec and back, in memory."""

from collections.abc import Sequence
from fractions import Fraction

import av

from hdrtv.frames import FrameFormat, Planes
from hdrtv.media.container import video_codec
from hdrtv.media.pixels import planes_of

_ENCODERS = {"h264": "libx264", "hevc": "libx265", "mpeg2video": "mpeg2video"}


def recoded(
    frames: Sequence[Planes], format: FrameFormat, codec: str, level: int, preset: str = "faster"
) -> list[Planes]:
    """Encode 8-bit 4:2:0 frames and decode them again.

    `level` is the CRF, or the quantiser for `mpeg2video`, which has no presets.
    """
    encoder = video_codec(_ENCODERS[codec], "w")
    encoder.width = format.width
    encoder.height = format.height
    encoder.pix_fmt = "yuv420p"
    encoder.time_base = Fraction(1, 25)
    encoder.framerate = Fraction(25)
    encoder.thread_count = 1
    rate = {"crf": str(level), "preset": preset}
    encoder.options = {
        "h264": rate,
        "hevc": rate | {"x265-params": "log-level=none:pools=none:frame-threads=1:info=0"},
        "mpeg2video": {"qmin": str(level), "qmax": str(level), "bf": "2"},
    }[codec]
    packets = []
    for number, planes in enumerate(frames):
        picture = av.VideoFrame(format.width, format.height, "yuv420p")
        for target, plane in zip(planes_of(picture), planes, strict=True):
            target[:] = plane
        picture.pts = number
        packets += encoder.encode(picture)
    decoder = video_codec(codec, "r")
    decoder.thread_count = 1
    decoded = [frame for packet in (*packets, *encoder.encode(None), None) for frame in decoder.decode(packet)]
    return [planes_of(frame) for frame in decoded]
