"""Load imgbatch and the libraries named, then run a command in a fork for each request.

Requests come from `warm.py`, by a socket that is our standard input.
"""

import atexit
import contextlib
import functools
import gc
import importlib
import json
import logging
import os
import pkgutil
import socket
import sys
import tempfile
import threading
import traceback

# A fork would not inherit the threads that these libraries start as they load.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["JE_ARROW_MALLOC_CONF"] = "background_thread:false"

from PIL import Image

import imgbatch
from imgbatch.cli import main as cli

_REQUEST_BYTES = 1 << 18
_PACKAGES = ("cleaning", "labels", "layouts", "sinks", "sources", "storage", "workers")
_HEAVY = ("numba", "pyarrow")  # unless they are asked for: they would slow every fork


def import_the_usual():
    unwanted = [name for name in _HEAVY if name not in sys.modules]
    sys.modules.update(dict.fromkeys(unwanted))
    for package in _PACKAGES:
        for module in pkgutil.iter_modules([os.path.join(*imgbatch.__path__, package)]):
            with contextlib.suppress(ImportError):
                importlib.import_module(f"imgbatch.{package}.{module.name}")
    for name in unwanted:
        del sys.modules[name]


def warm_up():
    """A small run loads the usual codecs and kernels."""
    for name in ["yaml", *sys.argv[1:]]:
        importlib.import_module(name)
    import_the_usual()
    cli.build = functools.cache(cli.build)
    cli.build()
    logging.disable()  # it may have to compile
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.mkdir("in")
        for extension in ("bmp", "jpg", "png", "tif"):
            Image.new("RGB", (40, 30)).save(f"in/{extension}.{extension}")
        steps = ["resize --shorter 20", "pad-square", "rotate --angle 10"]
        list(imgbatch.Pipeline(steps, jobs=0, device="cpu").run("in", "out"))
    logging.disable(logging.NOTSET)
    gc.freeze()  # or each collection in a fork would copy every page


def run_command(words, folder, environment, streams):
    for number, (name, descriptor) in enumerate(
        zip(("stdin", "stdout", "stderr"), streams, strict=True)
    ):
        os.dup2(descriptor, number)
        os.close(descriptor)
        # Python's own have noted what kind of file they had at its start.
        old = getattr(sys, name)
        buffering = 1 if name == "stderr" else -1
        mode = "w" if number else "r"
        new = os.fdopen(number, mode, buffering, old.encoding, old.errors, closefd=False)
        setattr(sys, name, new)
    os.chdir(folder)
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
    os.environ.update(environment.items() - os.environ.items())
    sys.argv[1:] = words
    try:
        cli.main()
    except SystemExit as end:
        # What Python does as it exits, short of freeing every object.
        threading._shutdown()
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(end.code)


def start(request, streams):
    if (child := os.fork()) == 0:
        try:
            run_command(*request, streams)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    for descriptor in streams:
        os.close(descriptor)
    return child


def serve(requests):
    while True:
        message, streams, _, _ = socket.recv_fds(requests, _REQUEST_BYTES, 3)
        if not message:
            return
        verb, *request = json.loads(message)
        answer = start(request, streams) if verb == "start" else os.waitpid(*request)
        requests.send(json.dumps(answer).encode())


warm_up()
serve(socket.socket(fileno=0))
os._exit(0)
