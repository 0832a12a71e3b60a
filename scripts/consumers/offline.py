"""Keep the consumers off the network, quiet, and out of the user's own settings and caches."""

import os
from pathlib import Path


def configure(folder: Path) -> None:
    os.environ.update(
        YOLO_OFFLINE="1",
        YOLO_AUTOINSTALL="0",
        YOLO_VERBOSE="0",
        YOLO_CONFIG_DIR=str(folder),
        HF_HUB_OFFLINE="1",
        HF_HUB_DISABLE_TELEMETRY="1",
        HF_DATASETS_DISABLE_PROGRESS_BARS="1",
        HF_HOME=str(folder / "huggingface"),
        HF_DATASETS_CACHE=str(folder / "huggingface/datasets"),
    )
    # Even offline, ultralytics fetches this font unless a file has its name.
    font = folder / "Ultralytics/Arial.ttf"
    font.parent.mkdir(parents=True)
    font.touch()
