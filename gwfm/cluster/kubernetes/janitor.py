"""Runs beside the scheduler, and removes the Dask cluster once its job has ended for good.

The runner cannot be trusted with that, as it may be killed. The job itself is kept for its log.
"""

import sys
import time

from gwfm.cluster.kubernetes.api import open_namespace
from gwfm.cluster.kubernetes.troubles import has_ended
from gwfm.errors import GwfmError

_POLL_SECONDS = 3


def watch(namespace: str, name: str) -> None:
    """It never returns: a container that exits would leave the scheduler's pod unready."""
    while True:
        try:
            with open_namespace(namespace, None) as space:
                job = space.get("Job", name)
                if job is None or has_ended(job):
                    space.delete("DaskCluster", name)
        except GwfmError as error:
            print(error, file=sys.stderr, flush=True)
        time.sleep(_POLL_SECONDS)


if __name__ == "__main__":
    watch(*sys.argv[1:])
