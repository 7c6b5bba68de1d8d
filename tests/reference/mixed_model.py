"""The mixed model written with dense matrices, as in a textbook."""

import numpy as np
from scipy import optimize, stats


def fill(dosages):
    return np.where(np.isnan(dosages), np.nanmean(dosages, axis=1, keepdims=True), dosages)


def kinship(dosages, min_maf=0.01, max_missing=0.1):
    dosages = dosages.astype(float)
    frequency = np.nanmean(dosages, axis=1) / 2
    common = np.minimum(frequency, 1 - frequency) >= min_maf
    rows = fill(dosages[common & (np.isnan(dosages).mean(axis=1) <= max_missing)])
    rows = (rows - rows.mean(axis=1, keepdims=True)) / rows.std(axis=1, keepdims=True)
    return rows.T @ rows / len(rows)


def covariance(k, h):
    return h * k + (1 - h) * np.eye(len(k))


def projection(k, h, covariates):
    inverse = np.linalg.inv(covariance(k, h))
    weighted = inverse @ covariates
    return inverse - weighted @ np.linalg.solve(covariates.T @ weighted, weighted.T)


def reml(k, y, covariates):
    """Maximises the likelihood of contrasts that are free of the covariates."""
    contrasts = np.linalg.svd(covariates)[0][:, covariates.shape[1] :].T
    values = contrasts @ y

    def loss(h):
        shape = contrasts @ covariance(k, h) @ contrasts.T
        scale = values @ np.linalg.solve(shape, values) / len(values)
        return np.linalg.slogdet(shape)[1] + len(values) * np.log(scale)

    return optimize.minimize_scalar(loss, bounds=(1e-4, 1 - 1e-4), options={"xatol": 1e-8}).x


def wald(k, h, y, covariates, x):
    """beta, se and p of one variant, by generalised least squares."""
    factor = np.linalg.cholesky(covariance(k, h))
    design = np.linalg.solve(factor, np.column_stack([covariates, x]))
    coefficients, (squares,), *_ = np.linalg.lstsq(design, np.linalg.solve(factor, y))
    df = len(y) - design.shape[1]
    se = np.sqrt(squares / df * np.linalg.inv(design.T @ design)[-1, -1])
    return coefficients[-1], se, 2 * stats.t.sf(abs(coefficients[-1] / se), df)


def scores_and_ld(k, h, y, covariates, rows):
    p = projection(k, h, covariates)
    gram = rows @ p @ rows.T
    lengths = np.sqrt(np.diagonal(gram))
    sigma = np.sqrt(y @ p @ y / (len(y) - covariates.shape[1]))
    return rows @ p @ y / lengths / sigma, gram / np.outer(lengths, lengths)


def refitted_scores(k, y, covariates, x):
    """The squared scores that give the likelihood ratio for x, and its Wald test at the new h."""
    contrasts = np.linalg.svd(covariates)[0][:, covariates.shape[1] :].T
    df = len(contrasts)

    def fit(h):
        factor = np.linalg.cholesky(contrasts @ covariance(k, h) @ contrasts.T)
        values, variant = np.linalg.solve(factor, contrasts @ np.column_stack([y, x])).T
        r2 = (values @ variant) ** 2 / (values @ values) / (variant @ variant)
        return 2 * np.log(np.diagonal(factor)).sum() + df * np.log(values @ values), r2

    without, beside = (
        optimize.minimize_scalar(loss, bounds=(1e-4, 1 - 1e-4), options={"xatol": 1e-8})
        for loss in (lambda h: fit(h)[0], lambda h: fit(h)[0] + df * np.log1p(-fit(h)[1]))
    )
    return -df * np.expm1((beside.fun - without.fun) / df), df * fit(beside.x)[1]
