"""Runs on Slurm."""
