"""Write the files in 0.2.0/. Run it with the hdrtv of commit c768577 installed, from inside that empty folder."""

import json
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np

import hdrtv

SAMPLES = Path(__file__).resolve().parents[2] / "samples"
TEXTS = {
    "training.toml": """version = 2
kunet_width = 2
map_width = 8
thumbnail_size = [8, 12]
crops = 12
batch_size = 4
steps = 60
learning_rate = 0.01
highlight_weight = 1
held_out = []

[mix]
pair = 3
card = 1
""",
    "kunet.toml": """task = "kunet"
kunet_width = 2
crop_size = 24
crops = 8
steps = 30
learning_rate = 0.03
held_out = []
""",
    "export.toml": 'version = 1\nmodel = "weights.npz"\nlook = "room.look"\npeak = 800\nwidth = 64\nheight = 36\n',
    "job.toml": """version = 1
inputs = ["in.mkv"]
output = "out"
name = "{stem}_hdr.mkv"
check = {max_cll = 1000}

[defaults]
model = "weights.npz"
peak = 900
lossless = true
preset = "UltraFast"
start = 00:00:00.04
drop = "audio, captions"

[[files]]
match = "in.*"
look = "room.look"
duration = 1
""",
}


def stop_after_a_chunk(progress):
    if progress.frames_done > 8:
        raise KeyboardInterrupt


for name, text in TEXTS.items():
    Path(name).write_text(text)
sdr, hdr = SAMPLES / "room_sdr.mp4", SAMPLES / "room_hdr.mkv"
shrink = ["ffmpeg", "-v", "error", "-i", sdr, "-vf", "scale=64:36"]
subprocess.run([*shrink, "-frames:v", "4", "-c:v", "ffv1", "in.mkv"], check=True)
subprocess.run([*shrink, "-frames:v", "20", "-g", "1", "cut.mkv"], check=True)
Path("cut.mkv").write_bytes(Path("cut.mkv").read_bytes()[:-1500])

hdrtv.fit(sdr, hdr, "room.look")
hdrtv.make_pack(hdr, "room.pack", sdr=sdr, recipe="training.toml")
hdrtv.train("room.pack", "weights.npz")
hdrtv.train("room.pack", "stopped.npz", minutes=1e-9)
hdrtv.convert("in.mkv", "weights.y4m", model="weights.npz")
hdrtv.convert("in.mkv", "look.y4m", look="room.look")
hdrtv.convert("in.mkv", "default.y4m")
hdrtv.train(hdr, "kunet.npz", sdr=sdr, recipe="kunet.toml", start_from="weights.npz")
hdrtv.train(hdr, "stopped-kunet.npz", sdr=sdr, recipe="kunet.toml", start_from="weights.npz", minutes=1e-9)
hdrtv.convert("in.mkv", "kunet.y4m", model="kunet.npz")
shutil.copy(Path(hdrtv.__file__).parent / "models" / "weights" / "kunet-fast.npz", ".")

raw = np.random.default_rng(0).uniform(0.01, 0.9, (200, 3))
np.savetxt("pairs.csv", np.c_[255 * raw**0.45, raw], delimiter=",", header="r,g,b,raw_r,raw_g,raw_b", comments="")
hdrtv.calibrate("pairs.csv", "gamma.camera")
Path("pairs.csv").unlink()
estimate = hdrtv.load_camera("gamma.camera").derender(np.uint8([60, 130, 200]))
Path("camera.json").write_text(json.dumps([part.tolist() for part in estimate]))

with suppress(KeyboardInterrupt):
    hdrtv.convert("cut.mkv", "x.mkv", salvage=True, chunk_seconds=0.16, on_progress=stop_after_a_chunk)
[chunks] = (path for path in Path().glob(".hdrtv-*/*") if path.is_dir())
shutil.move(chunks, Path("chunks", chunks.name))
shutil.rmtree(chunks.parent)
Path("cut.mkv").unlink()

subprocess.run(["hdrtv", "batch", "job.toml"], check=False)
for path in Path("out/hdrtv-reports").iterdir():
    if path.suffix != ".receipt":
        path.unlink()
    else:
        path.write_text(path.read_text().replace(f"{Path.cwd()}/", ""))
