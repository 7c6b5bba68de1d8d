"""The enumerators that sample configurations."""
