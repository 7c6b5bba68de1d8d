"""`gwfm submit`, `status` and `cancel`."""
