"""Encoded sound: which channel goes where, how loud it is, and when it plays."""

import json

import numpy as np
import pyloudnorm
import pytest

import hdrtv
from hdrtv.media.write.containers import CONTAINERS
from tests.conversion.test_chunks import interrupted
from tests.tools import call_hdrtv, ffmpeg, ffprobe, frame_times, sounds
from tests.workers import work_in_this_process

TONES = [300, 500, 700, 60, 1100, 1300, 1500, 1700]  # One for each channel, in hertz. The fourth suits an LFE.
PRORES = ["-c:v", "prores_ks", "-pix_fmt", "yuv422p10le", "-c:a", "pcm_s24le"]


def master(path, tracks, *coding, seconds=1):
    """A clip with an audio track for each of `tracks`, which are lavfi graphs."""
    graphs = [f"testsrc2=s=256x144:r=25:d={seconds}", *(f"{each},atrim=0:{seconds}" for each in tracks)]
    inputs = [word for graph in graphs for word in ("-f", "lavfi", "-i", graph)]
    ffmpeg(*inputs, *(word for number in range(len(graphs)) for word in ("-map", number)), *coding or PRORES, path)
    return path


def tones(hertz, layout="mono", level=0.2):
    return f"aevalsrc={'|'.join(f'{level}*sin(2*PI*{each}*t)' for each in hertz)}:c={layout}:s=48000"


def monos(count):
    return [tones([each]) for each in TONES[:count]]


def heard(path):
    """The strongest tone of each channel of each track."""
    spectra = [np.abs(np.fft.rfft(sound.samples[:24000], axis=0)) for sound in sounds(path)]
    return [(2 * spectrum.argmax(0)).tolist() for spectrum in spectra]


def formats(path):
    streams = ffprobe(path, "-show_streams", "-select_streams", "a")["streams"]
    return [(each["codec_name"], each["channels"]) for each in streams]


def test_the_streaming_job_makes_stereo_aac_of_two_mono_tracks(tmp_path, monkeypatch):
    work_in_this_process(monkeypatch)
    source = master(tmp_path / "in.mov", monos(2))
    run = call_hdrtv("batch", "streaming-hdr10plus", source, tmp_path / "out", "--preset", "ultrafast")
    assert run.returncode == 0, run.stderr
    [output] = tmp_path.glob("out/*.mp4")
    assert formats(output) == [("aac", 2)] and heard(output) == [TONES[:2]]


@pytest.mark.parametrize(("suffix", "codec"), [(".mp4", "eac3"), (".mkv", "opus"), (".mov", "pcm"), (".ts", "aac")])
def test_eight_mono_tracks_become_surround_and_stereo_when_asked(convert, tmp_path, suffix, codec):
    source = master(tmp_path / "in.mov", monos(8), seconds=0.6)
    with pytest.raises(hdrtv.SettingError, match=r"in\.mov has 8 audio channels.*--audio-layout 5\.1,stereo"):
        convert(source, suffix, audio=codec)
    output, _ = convert(source, suffix, audio=codec, audio_layout="5.1, Stereo")
    assert [(name[:3], count) for name, count in formats(output)] == [(codec[:3], 6), (codec[:3], 2)]
    assert heard(output) == [TONES[:6], TONES[6:]]


def test_labels_place_mono_tracks_in_any_order(convert, tmp_path):
    order = {"DL": 6, "DR": 7, "FL": 0, "FC": 2, "FR": 1, "BL": 4, "BR": 5, "LFE": 3}
    source = master(tmp_path / "in.mov", [tones([TONES[at]], name) for name, at in order.items()], seconds=0.6)
    assert heard(convert(source, ".mp4", audio="aac")[0]) == [TONES[6:], TONES[:6]]


def test_mono_tracks_of_two_languages_stay_apart(convert, tmp_path):
    languages = ["-metadata:s:a:0", "language=eng", "-metadata:s:a:1", "language=fra"]
    output, _ = convert(master(tmp_path / "in.mov", monos(2), *PRORES, *languages), audio="aac")
    streams = ffprobe(output, "-show_streams", "-select_streams", "a")["streams"]
    assert [(each["channels"], each["tags"]["language"][:2]) for each in streams] == [(1, "en"), (1, "fr")]


def test_a_downmix_has_the_weights_of_bs_775_and_does_not_clip(convert, tmp_path):
    output, result = convert(
        master(tmp_path / "in.mov", [tones(TONES[:6], "5.1", 0.8)]), audio="pcm", audio_downmix=True
    )
    surround, stereo = (each.samples for each in sounds(output))
    weights = np.linalg.lstsq(surround, stereo, rcond=None)[0].T
    half = 0.5**0.5
    np.testing.assert_allclose(weights / weights[0, 0], [[1, 0, half, 0, half, 0], [0, 1, half, 0, 0, half]], atol=1e-4)
    assert 0.85 < np.abs(stereo).max() < 0.9 and any("level of the stereo downmix" in each for each in result.notices)


def uneven_noise(layout, channels):
    """Noise that has a quiet part, so that the gates matter, and another level in each channel."""
    swell = "(0.02+0.3*gt(mod(t,2),1))"
    return f"aevalsrc='{'|'.join(f'(random({n})-0.5)*{swell}/{n + 1}' for n in range(channels))}':c={layout}:s=48000"


def loudness_of(samples):
    return pyloudnorm.Meter(48000).integrated_loudness(np.delete(samples, 3, 1) if samples.shape[1] == 6 else samples)


def test_loudness_is_pyloudnorms_and_one_gain_reaches_the_target(convert, tmp_path):
    source = master(tmp_path / "in.mov", [uneven_noise("5.1", 6), uneven_noise("stereo", 2)], seconds=4)
    output, result = convert(source, audio="pcm", loudness=-23, report=tmp_path / "r.html")
    for path, report in (source, hdrtv.check(source, sdr=True)), (output, result.report):
        measured = [report.summary[key] for key in ("loudness", "loudness_2")]
        assert measured == pytest.approx([loudness_of(each.samples) for each in sounds(path)], abs=0.1)
    assert measured == pytest.approx([-23, -23], abs=0.05)
    for before, after in zip(sounds(source), sounds(output), strict=True):
        np.testing.assert_allclose(
            after.samples, before.samples * after.samples.std() / before.samples.std(), atol=1e-6
        )


def test_true_peak_is_between_the_samples_and_a_gain_that_would_clip_is_refused(convert, tmp_path):
    """As in EBU Tech 3341, the samples of this tone are 3 dB under its crests."""
    burst = "aevalsrc='0.5*sin(2*PI*12000*t+PI/4)*(0.1+0.9*exp(-pow((t-0.5)*200,2)))':s=48000"
    source = master(tmp_path / "in.mov", [burst])
    assert hdrtv.check(source, sdr=True).summary["true_peak"] == pytest.approx(-6, abs=0.2)
    with pytest.raises(hdrtv.InputError, match=r"track 1 \(mono\) of .*in\.mov would clip at --loudness -10"):
        convert(source, audio="aac", loudness=-10)
    assert list(tmp_path.iterdir()) == [source]


def test_mxf_gets_labelled_mixes_whose_loudness_a_job_can_limit(tmp_path, monkeypatch):
    work_in_this_process(monkeypatch)
    master(tmp_path / "in.mov", monos(2))
    (job := tmp_path / "job.toml").write_text(
        'version = 1\ninputs = ["in.mov"]\noutput = "out"\nname = "{stem}.mxf"\n'
        '[defaults]\nmodel = "direct"\ncodec = "dnxhr"\naudio = "pcm"\nloudness = -23\n'
        "[check]\nmin_loudness = -23.5\nmax_loudness = -22.5\nmax_true_peak = -30\n"
    )
    run = call_hdrtv("batch", job)
    [report] = tmp_path.glob("out/**/*.check.json")
    limits = [each for each in json.loads(report.read_text())["findings"] if "tracks 1 to 2 (stereo)" in each["detail"]]
    assert [each["status"] for each in limits] == ["pass", "pass", "fail"] and run.returncode


@pytest.fixture(scope="module")
def clicks(tmp_path_factory):
    """Sound at 44.1 kHz that starts late, with a click 1.5 s after the first frame."""
    path = tmp_path_factory.mktemp("clicks") / "in.mkv"
    click = "aevalsrc='0.8*exp(-pow((t-1.3)*3000,2))':s=44100:d=2"
    picture = ["-f", "lavfi", "-i", "testsrc2=s=64x64:r=25:d=2.2"]
    ffmpeg(*picture, "-itsoffset", 0.2, "-f", "lavfi", "-i", click, "-ac", 2, "-g", 10, "-c:a", "pcm_s16le", path)
    return path


def click_time(path):
    [sound] = sounds(path)
    return sound.first + sound.samples[:, 0].argmax() / 48000 - frame_times(path)[0]


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [(suffix, codec) for suffix in (".mkv", ".mp4", ".mov", ".ts") for codec in CONTAINERS[suffix].sound_codecs],
)
def test_encoded_sound_is_in_sync_in_chunks_and_excerpts(convert, clicks, suffix, codec):
    assert click_time(convert(clicks, suffix, audio=codec, chunk_seconds=1.2)[0]) == pytest.approx(1.5, abs=0.003)
    assert click_time(convert(clicks, suffix, audio=codec, start=1.2, duration=0.4)[0]) == pytest.approx(0.3, abs=0.003)


def test_a_resumed_job_is_in_sync(clicks, tmp_path):
    options = {"audio": "aac", "chunk_seconds": 0.5, "model": "direct", "preset": "ultrafast"}
    interrupted(clicks, tmp_path / "out.mp4", 30, **options)
    hdrtv.convert(clicks, tmp_path / "out.mp4", **options)
    assert click_time(tmp_path / "out.mp4") == pytest.approx(1.5, abs=0.003)


@pytest.mark.parametrize(
    ("suffix", "options", "words"),
    [
        (".mov", {"audio": "opus"}, "holds --audio aac"),
        (".mkv", {"loudness": -23}, "needs the sound encoded"),
        (".mkv", {"audio": "aac", "audio_layout": "5.1"}, "makes 6 channels"),
        (".mkv", {"audio": "aac", "audio_layout": "quad"}, "a list of mono"),
        (".mkv", {"audio": "ac3", "audio_layout": "7.1"}, "holds up to 5.1"),
        (".mkv", {"audio": "opus", "audio_layout": "5.1,stereo", "audio_bitrate": "6000k"}, "cannot encode"),
    ],
)
def test_what_cannot_be_done_is_refused_before_the_work(convert, tmp_path, suffix, options, words):
    with pytest.raises(hdrtv.SettingError, match=words):
        convert(master(tmp_path / "in.mov", monos(8), seconds=0.1), suffix, **options)
