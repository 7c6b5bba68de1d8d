import numpy as np
import pytest

from gwfm.io.genotypes import alleles
from gwfm.store.genotype_source import encode_dosages


@pytest.mark.parametrize("codes", [(0, 1), (-1, 0, 1), (-2, -1, 0, 1), (-2, -1, 0, 1, 2, 3)])
def test_diploid_calls_agree_with_the_rule_for_any_ploidy(codes, monkeypatch):
    monkeypatch.setattr(alleles, "_CALLS_AT_ONCE", 20)
    rng = np.random.default_rng(1)
    pairs = rng.choice(codes, (201, 9, 2)).astype(np.int8)[:, :7]
    pairs[::5] = pairs[::5] > 0
    counted = rng.integers(1, max(codes) + 1, len(pairs))
    expected = encode_dosages(alleles.call_dosages(pairs, counted[:, None]))
    np.testing.assert_array_equal(alleles.diploid_calls(pairs, counted), expected)
