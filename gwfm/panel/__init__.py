"""What the genotypes say about the samples: their sex, their replicates and their structure."""
