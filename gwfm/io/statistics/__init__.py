"""A locus's summary statistics, LD and results."""
