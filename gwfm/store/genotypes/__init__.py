"""The genotype store."""
