"""Compile the kernels ahead of a run, so that its workers all find them in the cache."""

import numpy as np

from gwfm.finemapping import coverage
from gwfm.finemapping.exact.tasks import enumerate_exactly
from gwfm.finemapping.genes.assignment import assign_genes
from gwfm.finemapping.ld import Correlations, RowCache, UnitVectors, mirror_rows
from gwfm.finemapping.model import build_model
from gwfm.finemapping.sampled import tree
from gwfm.finemapping.sampled.scouting import scout


def compile_kernels() -> None:
    """Compile or load every kernel, by running it on a tiny locus."""
    ld = Correlations(np.eye(3))
    model = build_model(np.array([6.0, 1.0, 0.0]), ld, np.full(3, 0.01), 40.0, None)
    cache = RowCache(ld, model.variants)
    mirror_rows(cache.rows, cache.slots, cache.slots, cache.slots)
    tree.grow_tree(model, cache, 2, scout(model, cache, 2, seed=0), budget=8, keep=8, seed=0)
    result = enumerate_exactly(model, ld, 2, keep=8, seed=0, threads=1)
    coverage.GeneCoverage(result, model, np.eye(3)).gene_probability()
    places = np.array([10, 20, 30])
    assign_genes("spread", places, places, places, UnitVectors(np.eye(3)), np.array([6.0, 1, 0]))
