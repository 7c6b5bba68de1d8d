import numpy as np
import pytest
from numpy.testing import assert_allclose

from gwfm.finemapping.sampled.thinning import GUIDE, ROOT, draw, scale_to_draw


def level(seed):
    rng = np.random.default_rng(seed)
    roots = rng.lognormal(0, 2, (30, 40)) * (rng.random((30, 40)) < 0.7)
    return roots.astype(np.float32), rng.random(40, np.float32) ** 4, rng.lognormal(0, 3, (3, 30))


def naive_scores(roots, guide, factors):
    scores = np.array([roots.astype(float) ** 2, roots, guide * (roots > 0)])
    return (factors[:, :, None] * scores).max(axis=0)


@pytest.mark.parametrize("kind", [ROOT, GUIDE])
@pytest.mark.parametrize("wanted", [5.0, 200.0, 5000.0])
def test_the_scale_draws_nearly_as_many_as_wanted(kind, wanted):
    roots, guide, factors = level(kind)
    factors *= np.arange(3)[:, None] == kind
    scale = scale_to_draw(wanted, roots, guide, kind, factors[kind], np.empty((2, 30)))
    count = naive_scores(roots, guide, scale * factors).clip(max=1).sum()
    assert 0.95 < count / min(wanted, np.count_nonzero(roots)) < 1 + 1e-6


def test_each_child_is_drawn_with_its_chance_even_when_room_is_short():
    roots, guide, factors = level(3)
    factors /= 100
    scores, times = naive_scores(roots, guide, factors), np.zeros(roots.shape)
    for states in np.random.default_rng(4).integers(2**63, size=(2000, 30)):
        drawn = draw(roots, guide, factors, states, about=1)
        assert_allclose(drawn.scores, scores[drawn.rows, drawn.columns], rtol=1e-6)
        times[drawn.rows, drawn.columns] += 1
    assert_allclose(times / 2000, scores.clip(max=1), atol=0.05)
    assert not times[roots == 0].any()
