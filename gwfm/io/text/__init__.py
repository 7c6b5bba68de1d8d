"""From bytes to lines, fields and tables, and back."""
