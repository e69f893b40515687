import numpy as np
import pytest

from harness.pictures import CODE, direct_pq, to_pq
from hdrtv.color.spec import ColorSpec
from hdrtv.models.itu import bt2446a


def test_direct_through_the_table_is_within_a_code_of_the_exact_mapping():
    rng = np.random.default_rng(0)
    rgb = rng.uniform(-0.1, 1.1, (300, 200, 3)).clip(0, 1) * rng.choice([0.03, 0.3, 1], (300, 200, 1))
    assert np.abs(to_pq(rgb, "direct") - direct_pq(rgb)).max() < CODE


@pytest.mark.parametrize(("code", "exponent"), [(0, 1.3141), (70, 1.21445), (128, 1.20366), (255, 1.24657)])
def test_bt2446a_raises_grey_codes_to_the_standards_exponents(code, exponent):
    expected = 1000 * min(1, code**exponent / 1000) ** 2.4
    np.testing.assert_allclose(bt2446a(np.full(3, code / 255), ColorSpec()), expected, rtol=1e-3)
