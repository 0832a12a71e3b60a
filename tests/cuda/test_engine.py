"""How the engine shares large JPEGs between a GPU and the host's memory."""

import contextlib

import numpy as np
import pytest

from imgbatch import Resize
from imgbatch.engine.engine import Engine
from imgbatch.options.settings import Settings
from imgbatch.samples.sample import Part, Sample
from tests.cuda.jpegs import jpeg


class CountingGate:
    held = 0

    def holding(self, nbytes):
        self.held += 1
        return contextlib.nullcontext()


@pytest.mark.parametrize(
    ("options", "shorter", "on_host"),
    [({}, 20, False), ({"progressive": True}, 20, True), ({}, 190, True)],
    ids=["small-result", "host-decodes", "large-result"],
)
def test_a_jpeg_waits_for_memory_only_if_it_takes_the_hosts(
    open_gpu, monkeypatch, options, shorter, on_host
):
    monkeypatch.setattr("imgbatch.engine.engine.LARGE_BYTES", 100_000)
    data, gate = jpeg(np.zeros((1, 200, 200, 3), np.uint8), **options), CountingGate()
    sample = Sample("a.jpg", (Part("image", 0, "a.jpg", len(data), 0, "a", ".jpg", data),))
    engine = Engine([Resize(shorter=shorter)], Settings(), open_gpu(), gate)
    assert [outcome.error for outcome in engine.process([sample] * 3)] == [None] * 3
    assert gate.held == 3 * on_host
