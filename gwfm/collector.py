"""Python's cycle collector, as set in gwfm's own processes. A caller's script keeps its own."""

import gc


def collect_rarely() -> None:
    """Loading the libraries makes a million objects that live on.

    Searching them for cycles again and again would cost a small run a fifth of its time.
    """
    gc.set_threshold(1_000_000)
