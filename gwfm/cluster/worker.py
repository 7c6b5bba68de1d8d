"""The program of a local worker process: it calls each function that its parent sends."""

import os
import pickle
import queue
import sys
import threading
import traceback
from typing import IO

from gwfm.cluster.tasks import READY
from gwfm.collector import collect_rarely


def _listen(requests: "queue.SimpleQueue[bytes]") -> None:
    """A thread of its own sees the parent end even in the middle of a task."""
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def _answer(request: bytes) -> bytes:
    try:
        return pickle.dumps((pickle.loads(request)(), None))
    except Exception as error:
        error.add_note(f"In a worker process:\n{''.join(traceback.format_tb(error.__traceback__))}")
        try:
            reply = pickle.dumps((None, error))
            pickle.loads(reply)
        except Exception:
            return pickle.dumps((None, RuntimeError(repr(error))))
        return reply


def _serve(replies: IO[bytes]) -> None:
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[requests], daemon=True).start()
    replies.write(READY)
    while True:
        pickle.dump(_answer(requests.get()), replies)
        replies.flush()


if __name__ == "__main__":
    collect_rarely()
    with os.fdopen(os.dup(sys.stdout.fileno()), "wb") as pipe:
        # Whatever a library prints must not get among the replies.
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        _serve(pipe)
