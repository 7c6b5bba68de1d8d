"""Faults for workers: tasks that misbehave, and a `dask worker --preload` script."""

import os
import signal
import sys
from pathlib import Path


def fail(kind, *arguments):
    raise kind(*arguments)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def double_all_but_poison(batch):
    if "poison" in batch:
        die()
    return [item * 2 for item in batch]


def die_once(marker):
    """The first process to try a marker dies."""
    try:
        Path(marker).touch(exist_ok=False)
    except FileExistsError:
        return
    die()


def dask_setup(worker):
    if markers := os.environ.get("DIE_IN_EACH_STAGE"):
        _die_in_each_stage(Path(markers))
    if trait := os.environ.get("DIE_OF_TRAIT"):
        _die_of_trait(trait)
    if version := os.environ.get("CLAIM_VERSION"):
        from gwfm.cluster.tasks import versions

        versions()["gwfm"] = version


def _die_in_each_stage(markers):
    """At the worst moment: a result is written, and not yet renamed into place."""
    from distributed.utils import thread_state

    def on_event(event, arguments):
        key = getattr(thread_state, "key", None) if event == "os.rename" else None
        if key and str(arguments[0]).endswith(".partial"):
            die_once(markers / key.split("-")[0])

    sys.addaudithook(on_event)


def _die_of_trait(trait):
    from gwfm.pipeline.run import gene_posterior

    working = gene_posterior.locus_result

    def locus_result(locus, *arguments):
        return die() if locus.trait.name == trait else working(locus, *arguments)

    gene_posterior.locus_result = locus_result
