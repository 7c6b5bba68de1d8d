"""Genes, regions and lists of variants."""
