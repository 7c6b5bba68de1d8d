"""What users know about their samples: traits, covariates and kinship."""
