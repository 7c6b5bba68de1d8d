"""Dosages made ready for the model: missing calls filled, samples chosen, means removed."""

import numpy as np

from gwfm.arrays import Floats, Ints


def fill_missing(dosages: Floats) -> tuple[Floats, Floats]:
    """Give missing calls their variant's mean; also return each variant's missing share.

    The mean is over all genotyped samples, so a filled value is the same for every trait.
    """
    missing_share = np.zeros(len(dosages))
    if not np.isnan(dosages.sum()):
        return dosages, missing_share
    missing = np.isnan(dosages)
    n_called = dosages.shape[1] - np.count_nonzero(missing, axis=1)
    filled = np.where(missing, np.float32(0), dosages)
    means = (filled.sum(axis=1) / np.maximum(n_called, 1)).astype(np.float32)
    np.copyto(filled, means[:, None], where=missing)
    return filled, 1 - n_called / dosages.shape[1]


def heterozygosity(dosages: Floats) -> Floats:
    """1 - |x - 1|, in a new array: 1 for a heterozygote, 0 for a homozygote, NaN if missing."""
    codes = np.subtract(dosages, np.float32(1))
    return np.asarray(np.subtract(np.float32(1), np.abs(codes, out=codes), out=codes))


def of_samples(dosages: Floats, samples: Ints) -> Floats:
    """The columns of the ascending `samples`, without a copy if they are all of them."""
    return dosages if len(samples) == dosages.shape[1] else np.take(dosages, samples, axis=1)


def centred(dosages: Floats, samples: Ints) -> Floats:
    """A new (variants, len(samples)) array with no missing calls and rows that sum to zero."""
    chosen = of_samples(fill_missing(dosages)[0], samples)
    return np.asarray(chosen - chosen.mean(axis=1, keepdims=True))


def uncentred_probes(probes: Floats, samples: Ints, n_genotyped: int) -> Floats:
    """Rows whose product with a variant's dosages is that of `probes` with it `centred`."""
    widened = np.zeros((len(probes), n_genotyped), np.float32)
    widened[:, samples] = probes - probes.mean(axis=1, keepdims=True)
    return widened


def row_squares(rows: Floats) -> Floats:
    return np.asarray(np.vecdot(rows, rows))
