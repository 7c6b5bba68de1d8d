import numpy as np
import pytest

from gwfm.panel.sex import find_hemizygosity
from tests.panels import related_dosages

MALE = np.arange(200) % 2 == 0
UNKNOWN = np.full(200, np.nan)
AUTOSOME = related_dosages(1, 200, 250)


def x_chromosome(male_calls):
    """The right dosages, and the calls of a file that writes a male's two alleles so."""
    rng = np.random.default_rng(2)
    right = related_dosages(2, 200, 250)
    right[:, MALE] = 2 * (rng.random((250, 100)) < right[:, MALE] / 2)
    calls = right.copy()
    calls[:, MALE] = np.take(male_calls, right[:, MALE].astype(int) // 2)
    return right, calls


@pytest.mark.parametrize(
    "declared", [MALE * 1.0, 1.0 - MALE, UNKNOWN], ids=["sex", "swapped", "none"]
)
@pytest.mark.parametrize("male_calls", [(0, 2), (0, 1), (1, 2)])
def test_one_copy_is_coded_0_or_2_however_the_file_writes_it(male_calls, declared):
    right, calls = x_chromosome(male_calls)
    found = find_hemizygosity(calls, AUTOSOME, declared, is_named=True)
    assert np.mean(found.samples == MALE) > 0.98
    varies = np.ptp(right[:, MALE], axis=1) > 0
    assert np.mean(found.corrected(calls)[varies] == right[varies]) > 0.99


@pytest.mark.parametrize("declared", [MALE * 1.0, UNKNOWN])
def test_a_numbered_x_is_found_and_an_autosome_is_not(declared):
    found = find_hemizygosity(x_chromosome((0, 2))[1], AUTOSOME, declared, is_named=False)
    assert np.array_equal(found.samples, MALE)
    assert find_hemizygosity(related_dosages(3, 200, 250), AUTOSOME, declared, False) is None


def test_a_study_of_females_has_no_sample_with_one_x():
    assert find_hemizygosity(related_dosages(3, 200, 250), AUTOSOME, UNKNOWN, True) is None


def test_a_stray_heterozygote_is_missing_and_the_shared_part_stays_diploid():
    _, calls = x_chromosome((0, 2))
    common = np.flatnonzero(np.abs(AUTOSOME.mean(axis=1) - 1) < 0.5)[:10]
    calls[:10], calls[100, 0] = AUTOSOME[common], 1
    corrected = find_hemizygosity(calls, AUTOSOME, MALE * 1.0, True).corrected(calls.copy())
    assert np.array_equal(corrected[:10], calls[:10])
    assert np.argwhere(np.isnan(corrected)).tolist() == [[100, 0]]


def test_homozygous_samples_of_a_cross_are_not_taken_for_males():
    rng = np.random.default_rng(4)
    strands = np.cumsum(rng.random((2, 50, 200)) < 0.004, axis=1) + rng.integers(0, 2, (2, 1, 200))
    mothers, fathers = (strands % 2).astype(np.float32)
    assert find_hemizygosity(mothers, AUTOSOME, UNKNOWN, is_named=True) is None
    assert find_hemizygosity(mothers + fathers, AUTOSOME, UNKNOWN, is_named=False) is None
