"""`gwfm colocalize`: a run's genes, ranked again with the signals of a cis run."""
