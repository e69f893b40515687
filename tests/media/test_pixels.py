from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av

from hdrtv.media.pixels import frame_facts


def log_frames():
    graph = av.filter.Graph()
    source = graph.add_buffer(width=640, height=480, format="yuv420p", time_base=Fraction(1))
    graph.link_nodes(source, graph.add("showinfo"), graph.add("buffersink")).configure()
    for _ in range(100):
        graph.vpush(av.VideoFrame(640, 480, "yuv420p"))
        graph.vpull()


def test_reading_a_frames_facts_prints_nothing_while_another_thread_makes_ffmpeg_log(capfd):
    with ThreadPoolExecutor(1) as pool:
        logging = pool.submit(log_frames)
        while not logging.done():
            frame_facts(av.VideoFrame(64, 64, "yuv420p"))
        logging.result()
    assert capfd.readouterr().err == ""
