"""A worker process: pickled messages in, pickled replies out."""

import logging
import os
import pickle
import queue
import threading
from typing import IO, Any

from imgbatch.errors import ImgbatchError
from imgbatch.workers.pool import WorkerLost, internal_error
from imgbatch.workers.worker import Worker


def _listen(incoming: IO[bytes], messages: queue.SimpleQueue[Any]) -> None:
    """A closed pipe means that the parent has gone: stop at once, even in mid-task."""
    try:
        while (message := pickle.load(incoming)) is not None:
            messages.put(message)
        messages.put(None)
    except EOFError, pickle.UnpicklingError:
        os._exit(1)
    except Exception as error:
        messages.put(error)


def serve() -> None:
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not get among the replies
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # nor may reading /dev/stdin take a message

    def reply(message: object) -> None:
        try:
            pickle.dump(message, outgoing, pickle.HIGHEST_PROTOCOL)
            outgoing.flush()
        except OSError:  # the parent has gone
            os._exit(1)

    class Forward(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            reply(record.getMessage())

    logging.getLogger("imgbatch").handlers = [Forward()]
    logging.getLogger().addHandler(logging.NullHandler())  # libraries log what they then raise
    messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, messages), daemon=True).start()
    worker = None
    try:
        if isinstance(opening := messages.get(), Exception):
            raise opening
        worker = Worker(*opening)
        reply(worker.do(Worker.check, []))
        for task, payload in iter(messages.get, None):
            reply(worker.do(task, payload))
    except ImgbatchError as error:
        reply(error)
    except Exception as error:
        reply(WorkerLost(internal_error(error)))
    if worker:
        worker.close()
    os._exit(0)  # everything is written, and tearing down NumPy and LLVM takes time
