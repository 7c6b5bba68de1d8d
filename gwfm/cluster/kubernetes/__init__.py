"""Runs on Kubernetes, through the Dask operator."""
