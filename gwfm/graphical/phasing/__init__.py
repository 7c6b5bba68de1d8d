"""Haplotypes under a decomposable model."""
