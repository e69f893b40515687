"""Write the files in 0.5.0/. Run it with the hdrtv of commit 2e8d5d8 installed, from inside that empty folder.

Its argument is a checkout of commit 10ec4c1, which is the last that wrote training state of version 2.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import hdrtv

SAMPLES = Path(__file__).resolve().parents[2] / "samples"
TEXTS = {
    "training.toml": """version = 3
kunet_width = 2
map_width = 8
crop_size = 32
crops = 12
batch_size = 4
steps = 60
learning_rate = 0.01
fonts = []
held_out = []
""",
    "kunet.toml": """version = 3
task = "kunet"
kunet_width = 2
crop_size = 32
crops = 8
steps = 30
learning_rate = 0.03
fonts = []
held_out = []
""",
    "trims.toml": """version = 1

[[trims]]
saturation = 1.1

[[trims]]
start = "00:00:00:01"
end = 0.16
midtones = 0.5
ramp = [0.08, 0]
note = "The window"

[[trims]]
start = 0.08
protect = [[0, 0, 1, 1]]
""",
}

for name, text in TEXTS.items():
    Path(name).write_text(text)
sdr, hdr = SAMPLES / "room_sdr.mp4", SAMPLES / "room_hdr.mkv"
shrink = ["ffmpeg", "-v", "error", "-i", sdr, "-vf", "scale=64:36"]
subprocess.run([*shrink, "-frames:v", "4", "-c:v", "ffv1", "in.mkv"], check=True)
shutil.copy(Path(hdrtv.__file__).parent / "models" / "weights" / "kunet-fast.npz", ".")

hdrtv.make_pack(hdr, "room.pack", sdr=sdr, recipe="training.toml")
hdrtv.train("room.pack", "weights.npz")
hdrtv.train(hdr, "stopped.npz", sdr=sdr, recipe="training.toml", minutes=1e-9)
hdrtv.train(hdr, "kunet.npz", sdr=sdr, recipe="kunet.toml", start_from="weights.npz")
hdrtv.train(hdr, "stopped-kunet.npz", sdr=sdr, recipe="kunet.toml", start_from="weights.npz", minutes=1e-9)
earlier = [sys.executable, "-m", "hdrtv", "train", hdr, "stopped-0.4.0.npz", "--sdr", sdr, "--recipe", "training.toml"]
subprocess.run([*earlier, "--minutes", "1e-9"], env=os.environ | {"PYTHONPATH": sys.argv[1]}, check=True)

for name in ("kunet-fast", "weights", "kunet"):
    hdrtv.convert("in.mkv", f"{name}.y4m", model=f"{name}.npz", graphics="off")
hdrtv.convert("in.mkv", "trims.y4m", model="kunet-fast.npz", graphics="off", trims="trims.toml")
listing = ["shots", "in.mkv", "--model", "kunet-fast.npz", "--graphics", "off", "--trims", "trims.toml", "--json"]
with Path("shots.json").open("w") as file:
    command = [sys.executable, "-m", "hdrtv", *listing, "--csv", "shots.csv", "--write-edl", "shots.edl"]
    subprocess.run(command, stdout=file, check=True)
