"""`gwfm report`, and the report that each run ends with."""
