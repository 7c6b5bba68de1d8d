"""The default scoring, which averages over models."""
