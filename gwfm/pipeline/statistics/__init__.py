"""A run on summary statistics and a reference panel."""
