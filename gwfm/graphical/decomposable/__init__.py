"""Decomposable models of discrete variables, and the paper's scoring."""
