"""Reduce a decoded sample to what `check` and the search for twins need of it."""

import hashlib
import json
from collections.abc import Sequence

from imgbatch.cleaning.blankness import is_blank, is_lossy
from imgbatch.cleaning.inspection import DIGEST_BYTES, Inspection, Moments, Shapes, Signature
from imgbatch.codecs.picture import Picture
from imgbatch.engine.probed import Probed
from imgbatch.engine.probing import Prober
from imgbatch.samples.sample import Sample


def inspect(probed: Probed, picture: Picture, prober: Prober, *, in_full: bool) -> Inspection:
    from imgbatch.cleaning import measuring  # which other runs need not load

    shown = measuring.as_shown(picture, probed.outline.plans[0].orientation)
    cells, moments = measuring.cells_and_moments(shown)
    sketch = measuring.sketch_of(shown, cells) if measuring.has_sketch(shown) else b""
    digest, is_lossless = measuring.digest_of(shown), not is_lossy(picture)
    signature = Signature(picture.size.pixels, digest, sketch, is_lossless, _has_labels(probed))
    if not in_full:
        return Inspection(signature)
    return Inspection(
        signature,
        moments=_of_colours(moments, shown, picture),
        is_blank=is_blank(picture),
        shapes=_shapes(probed, prober) if len(probed.sample.parts) > 1 else (),
        category=_category(probed.sample),
    )


def of_several(inspections: Sequence[Inspection]) -> Inspection:
    """A key with several images is the twin only of one that has all the same."""
    first, digests = inspections[0], b"".join(each.signature.digest for each in inspections)
    digest = hashlib.sha256(digests).digest()[:DIGEST_BYTES]
    signature = first.signature._replace(digest=digest, sketch=b"", is_lossless=False)
    return first._replace(signature=signature)


def _has_labels(probed: Probed) -> bool:
    """An image with no shapes may still have a COCO entry, or an empty file."""
    others = (part for part in probed.sample.parts[1:] if part.role != "coco")
    return any(part.size for part in others) or any(each.marks for each in probed.labels or ())


def _of_colours(moments: Moments, shown: Picture, stored: Picture) -> Moments:
    """Without alpha, and with three channels for a grey picture that is stored in colour."""
    count = shown.mode.channels - shown.mode.has_alpha
    repeats = 3 if count == 1 and stored.mode.color == "rgb" else 1
    counts, sums, squares = moments
    return Moments(counts[:count] * repeats, sums[:count] * repeats, squares[:count] * repeats)


def _shapes(probed: Probed, prober: Prober) -> list[Shapes]:
    from imgbatch.labels.yolo import mixes_boxes_and_points

    shapes = []
    for part, found in prober.objects(probed.sample, probed.reader).files:
        drawn = [repr((each.label, each.outlines)) for each in found if each.outlines]
        classes = [each.label for each in found if each.label is not None]
        is_mixed = part.role == "yolo" and mixes_boxes_and_points(part.content)
        shapes.append(Shapes(part.name, classes, len(drawn) - len(set(drawn)), is_mixed))
    return shapes


def _category(sample: Sample) -> str:
    """As WebDataset's .cls or a row's `label` states it."""
    for part in sample.parts:
        if part.name.endswith(".cls") and isinstance(part.data, bytes):
            return part.data.decode("utf-8-sig", "replace").strip()
        if part.role == "row" and (label := json.loads(part.content).get("label")) is not None:
            return str(label)
    return ""
