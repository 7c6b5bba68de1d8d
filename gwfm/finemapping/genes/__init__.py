"""From variants to genes."""
