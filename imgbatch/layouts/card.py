"""A Hugging Face dataset's README, whose header says which files hold how many rows."""

import re
from typing import Any

from imgbatch.layouts.dataset import Dataset
from imgbatch.request import digest
from imgbatch.samples.document import Document

_HEADER = re.compile(rb"\A(\s*---\r?\n)(.*?\n)(?=---\s)", re.DOTALL)
_COUNTS = ("splits", "download_size", "dataset_size")  # which `load_dataset` verifies


def take_card(dataset: Dataset, *, keeps_columns: bool, keeps_names: bool) -> None:
    """Leave out of its header what would no longer be true."""
    import yaml

    if (entry := dataset.others.get("README.md")) is None or entry.error:
        return
    text = dataset.read(entry)
    try:
        header = yaml.safe_load(found[2]) if (found := _HEADER.match(text)) else None
    except yaml.YAMLError, RecursionError:
        return
    if not (found and isinstance(header, dict) and header.keys() & {"dataset_info", "configs"}):
        return
    infos = header.get("dataset_info", [])
    for info in infos if isinstance(infos, list) else [infos]:
        for key in _COUNTS if isinstance(info, dict) else ():
            info.pop(key, None)
    if not (keeps_columns and (keeps_names or _has_only_patterns(header.get("configs")))):
        header.pop("configs", None)
        header.pop("dataset_info", None)
    _mark_configs(header.get("configs"), dataset)
    dumped = yaml.safe_dump(header, sort_keys=False, allow_unicode=True).encode()
    data = found[1] + dumped + text[found.end() :]
    dataset.claim(entry)
    dataset.documents.append(Document((0, entry.name), lambda results: [data]))
    dataset.report("dataset card", entry.name)


def _mark_configs(configs: Any, dataset: Dataset) -> None:
    """`datasets` caches by a folder's last name and its configs, and would take OUT for IN."""
    made_by = digest([[step.identity() for step in dataset.steps], dataset.settings.decisive()])
    for config in configs if isinstance(configs, list) else ():
        if isinstance(config, dict):
            own = config.get("description") or ""
            config["description"] = f"{own} (imgbatch {made_by})".lstrip()


def _has_only_patterns(configs: Any) -> bool:
    """Such as data/train-*, which numbered shards match too."""
    return not re.search(r"(?<!\*)\.parquet", str(configs))
