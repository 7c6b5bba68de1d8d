"""A cis run: traits that have a place in the genome are mapped around it."""
