"""Genotype files, one module a format."""
