import threading
import time
from itertools import count

import pytest

from hdrtv.threads import in_thread


def test_a_producers_error_reaches_the_reader_after_its_items():
    def failing():
        yield from range(3)
        raise KeyError("broken")

    seen = []
    with pytest.raises(KeyError, match="broken"), in_thread(failing(), "test") as items:
        seen.extend(items)
    assert seen == [0, 1, 2]


def test_a_producer_stays_a_bounded_way_ahead_and_ends_with_the_block():
    made, closed = [], threading.Event()

    def endless():
        try:
            for number in count():
                made.append(number)
                yield number
        finally:
            closed.set()

    with in_thread(endless(), "test", depth=2) as items:
        assert next(items) == 0
        time.sleep(0.1)  # Ample for an unbounded producer to run away.
        assert len(made) <= 4
    assert closed.is_set()
    assert "hdrtv-test" not in [thread.name for thread in threading.enumerate()]
