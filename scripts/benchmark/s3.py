"""An S3 server on loopback, with a delay before each answer. It is moto's, in its own process."""

import contextlib
import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_HOST = "127.0.0.1"
BUCKET = "bench"


@contextlib.contextmanager
def serving(folder: Path, latency: float, log: Path | None = None) -> Iterator[dict[str, str]]:
    """Hold `folder`'s files under s3://bench/in, and give the variables that a client needs.

    Each request waits `latency` seconds, side by side with the others, and adds a line to `log`.
    """
    environment = {
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": _HOST,
    }
    arguments = [str(folder), str(latency), str(log or os.devnull)]
    with subprocess.Popen(
        [sys.executable, "-P", __file__, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | environment,
    ) as server:
        assert server.stdout
        endpoint = f"http://{_HOST}:{int(server.stdout.readline())}"
        # The second outranks the first, so the user's own must not be left in force.
        yield environment | {"AWS_ENDPOINT_URL": endpoint, "AWS_ENDPOINT_URL_S3": endpoint}


def _serve(folder: Path, latency: float, log: Path) -> None:
    """Until standard input closes, so that it cannot outlive its caller."""
    from moto.core import DEFAULT_ACCOUNT_ID
    from moto.moto_server.werkzeug_app import create_backend_app
    from moto.s3.models import s3_backends
    from werkzeug.serving import make_server

    backend = s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
    backend.create_bucket(BUCKET, "us-east-1")
    for path in folder.rglob("*"):
        if path.is_file():
            backend.put_object(BUCKET, f"in/{path.relative_to(folder)}", path.read_bytes())
    s3, requests = create_backend_app("s3"), log.open("ab", buffering=0)

    def delayed(request: dict[str, Any], respond: Any) -> Any:
        requests.write(f"{request['REQUEST_METHOD']} {request['RAW_URI']}\n".encode())
        time.sleep(latency)
        return s3(request, respond)

    logging.getLogger("werkzeug").setLevel(logging.CRITICAL)
    server = make_server(_HOST, 0, delayed, threaded=True)
    server.socket.listen(4096)  # every worker opens dozens of connections at once
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.port, flush=True)
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]), float(sys.argv[2]), Path(sys.argv[3]))
