"""Crosses: which founder each stretch of a sample descends from, and what that does to a trait."""
