"""Run the command as a fork of an interpreter that has loaded imgbatch already. For Linux only.

Starting Python and its libraries costs ten times what a small run does. A fork is still a process
of its own, which runs `python -m imgbatch` with real pipes, workers and exit status.
"""

import contextlib
import itertools
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# No import reads these. A change to any other variable needs a new interpreter.
_READ_LATE = ("PYTEST_", "AWS_", "STANDIN_", "no_proxy")
_offers = []


@contextlib.contextmanager
def forking(*libraries):
    """Commands that run in the present environment are forks, which find `libraries` imported."""
    if sys.platform != "linux" or os.environ.get("IMGBATCH_TEST_COLD") == "1":
        yield
        return
    with contextlib.ExitStack() as stack:
        # They take turns, so that a run and its rerun differ in hash seed, as real ones do.
        servers = [stack.enter_context(contextlib.closing(_Server(libraries))) for _ in range(2)]
        _offers.append((_read_early(os.environ), itertools.cycle(servers)))
        stack.callback(_offers.pop)
        yield


def server_for(options):
    """One that can do what `subprocess.run` would with these options, or None."""
    if options.keys() - {"input", "env"} or threading.current_thread() != threading.main_thread():
        return None
    wanted = _read_early(options.get("env", os.environ))
    return next((next(servers) for held, servers in reversed(_offers) if held == wanted), None)


def _read_early(environment):
    return {name: value for name, value in environment.items() if not name.startswith(_READ_LATE)}


class _Server:
    """Our end of `fork_server.py`, which starts when it is first needed."""

    def __init__(self, libraries):
        self._command = [sys.executable, "-P", Path(__file__).with_name("fork_server.py")]
        self._command += libraries
        self._environment = dict(os.environ)
        self._process = None

    def close(self):
        if self._process:
            self._socket.close()
            self._process.wait()
            self._process = None

    def run(self, words, timeout, input=None, env=None):
        """The exit status, the output and the messages."""
        if not self._process:
            self._start()
        self._socket.settimeout(timeout)
        request = [list(map(os.fsdecode, words)), os.getcwd(), dict(env or os.environ)]
        with ThreadPoolExecutor() as threads:
            with contextlib.ExitStack() as theirs:
                if input is None:
                    stdin = os.open(os.devnull, os.O_RDWR)
                else:
                    stdin, feeding = os.pipe()
                    threads.submit(_feed, feeding, input)
                (output, stdout), (messages, stderr) = os.pipe(), os.pipe()
                for descriptor in (stdin, stdout, stderr):
                    theirs.callback(os.close, descriptor)
                drained = [threads.submit(_drain, each) for each in (output, messages)]
                message = json.dumps(request).encode()
                socket.send_fds(self._socket, [message], [stdin, stdout, stderr])
            return self._status(), *(each.result() for each in drained)

    def _start(self):
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._process = subprocess.Popen(
                self._command, stdin=theirs, env=self._environment, process_group=0
            )

    def _status(self):
        try:
            return int(self._socket.recv(16))
        except BaseException:
            os.killpg(self._process.pid, signal.SIGKILL)
            self.close()
            raise


def _feed(descriptor, data):
    with contextlib.suppress(BrokenPipeError), open(descriptor, "wb") as pipe:
        pipe.write(data)


def _drain(descriptor):
    with open(descriptor, "rb") as pipe:
        return pipe.read()
