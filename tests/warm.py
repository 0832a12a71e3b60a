"""Start the command as a fork of an interpreter that has loaded imgbatch already. For Linux only.

Starting Python and its libraries costs ten times what a small run does. A fork is still a process
of its own, with real pipes, workers, signals and exit status.
"""

import atexit
import contextlib
import functools
import itertools
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

# No import reads these. A change to any other variable needs a new interpreter.
_READ_LATE = ("PYTEST_", "AWS_", "STANDIN_", "no_proxy")
_OPTIONS = {"stdin", "stdout", "stderr", "env", "text"}
_ROOT = Path(__file__).parent.parent
_offers = []


@contextlib.contextmanager
def forking(*libraries):
    """Commands that run in the present environment are forks, which find `libraries` imported."""
    if sys.platform != "linux" or os.environ.get("IMGBATCH_TEST_COLD") == "1":
        yield
        return
    environment = _read_early(os.environ)
    _offers.append((environment, _servers(libraries, environment)))
    try:
        yield
    finally:
        _offers.pop()


def fork(words, **options):
    """As `subprocess.Popen` would start the command; or None, if that takes a new interpreter."""
    wanted = _read_early(options.get("env", os.environ))
    for environment, servers in reversed(_offers):
        if environment == wanted and options.keys() <= _OPTIONS:
            return _Fork(next(servers), words, **options)
    return None


def _read_early(environment):
    return frozenset(each for each in environment.items() if not each[0].startswith(_READ_LATE))


@functools.cache
def _servers(libraries, environment):
    """Two take turns, so that a run and its rerun differ in hash seed, as real ones do."""
    return itertools.cycle(_Server(libraries, dict(environment)) for _ in range(2))


class _Server:
    """Our end of `fork_server.py`."""

    def __init__(self, libraries, environment):
        command = [sys.executable, "-m", "tests.fork_server", *libraries]
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._process = subprocess.Popen(command, stdin=theirs, cwd=_ROOT, env=environment)
        atexit.register(self._close)

    def ask(self, *request, descriptors=()):
        socket.send_fds(self._socket, [json.dumps(request).encode()], descriptors)
        return json.loads(self._socket.recv(64))

    def _close(self):
        self._socket.close()
        self._process.wait()


class _Fork(subprocess.Popen):
    """`Popen` looks after the pipes. The server, being the parent, has to start it and reap it."""

    def __init__(self, server, words, **options):
        self._server = server
        super().__init__(list(map(os.fsdecode, words)), **options)

    def _execute_child(self, *arguments):
        environment, pipes = arguments[6], arguments[10:16]
        given = pipes[0], pipes[3], pipes[5]  # the child's ends
        streams = [ours if each == -1 else each for ours, each in enumerate(given)]
        request = "start", self.args, os.getcwd(), dict(environment or os.environ)
        self.pid = self._server.ask(*request, descriptors=streams)
        self._close_pipe_fds(*pipes)

    def _try_wait(self, flags):
        return self._server.ask("wait", self.pid, flags)

    def _internal_poll(self, **_):
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self.wait(0)
