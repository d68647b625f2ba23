import math
from itertools import groupby

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pixlm.families.pixel.pretrain import span_mask


@given(st.integers(2, 529), st.integers(0, 100))
def test_the_encoder_keeps_three_quarters(length, seed):
    assert (~span_mask(length, np.random.default_rng(seed))).sum() == math.floor(0.75 * length)


def test_spans_are_one_to_six_long_and_kept_apart():
    lengths = []
    for seed in range(40):
        runs = [
            (hidden, len(list(run))) for hidden, run in groupby(span_mask(511, np.random.default_rng(seed)))
        ]
        lengths += [length for hidden, length in runs if hidden]
        for (_, left), (hidden, gap), (_, right) in zip(runs, runs[1:], runs[2:], strict=False):
            assert hidden or gap >= min(left, right)
    assert set(lengths) == {1, 2, 3, 4, 5, 6}
    assert 2.4 < np.mean(lengths) < 3.1
