"""The enumerator that visits every configuration."""
