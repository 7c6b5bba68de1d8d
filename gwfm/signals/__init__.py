"""Which signals a trait has: their modes, their tests, and the threshold that they must pass."""
