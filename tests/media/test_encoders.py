import av
import pytest

import hdrtv
from hdrtv.media.write.codecs import Encoding
from hdrtv.options import PRESETS
from tests.conftest import SAMPLE
from tests.tools import ffprobe


@pytest.mark.parametrize("lossless", [False, True])
def test_ffmpegs_nvenc_knows_every_option_that_we_give_it(lossless):
    context = av.CodecContext.create("hevc_nvenc", "w")
    known = {option.name: option for option in (*context.supported_options.generic, *context.supported_options.private)}
    for preset in PRESETS:
        for name, value in Encoding(nvenc=True, preset=preset, lossless=lossless).options().items():
            names = [choice.name for choice in known[name].choices]
            assert value in names or known[name].min <= float(value) <= known[name].max


def test_nvenc_writes_hdr10_or_is_refused_before_any_work(tmp_path):
    if next(finding for finding in hdrtv.doctor() if finding.name == "nvenc").works:
        result = hdrtv.convert(SAMPLE, tmp_path / "out.mkv", encoder="nvenc")
        frame = ffprobe(tmp_path / "out.mkv", "-show_frames", "-select_streams", "v")["frames"][0]
        assert (frame["pix_fmt"], frame["color_transfer"], frame["chroma_location"]) == (
            "yuv420p10le",
            "smpte2084",
            "topleft",
        )
        assert result.max_cll in [entry.get("max_content") for entry in frame["side_data_list"]]
    else:
        with pytest.raises(hdrtv.EngineError, match="hevc_nvenc does not open"):
            hdrtv.convert(SAMPLE, tmp_path / "out.mkv", encoder="nvenc", on_progress=pytest.fail)
        assert not list(tmp_path.iterdir())
