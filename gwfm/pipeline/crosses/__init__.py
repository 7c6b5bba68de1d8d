"""The stages that a run on a cross has of its own, and its locus source."""
