"""Give outputs names that Windows allows. A tar, a zip or a bucket may hold any."""

import logging

from imgbatch.samples.sample import Part, Sample
from imgbatch.system.windows_names import describe_ban, escaped

log = logging.getLogger(__name__)


class Escaping:
    """A name stays where a label would go on leading to the old one. Its sample then fails."""

    def __init__(self, *, is_listed: bool, has_rewritten_documents: bool) -> None:
        self._is_listed = is_listed
        self._has_rewritten_documents = has_rewritten_documents
        self._has_said = False

    def __call__(self, sample: Sample) -> Sample:
        banned = [part for part in sample.parts if describe_ban(part.stem + part.tail)]
        roles = {part.role for part in sample.parts}
        if sample.error or not banned or {"coco", "mask"} <= roles:  # a panoptic file names masks
            return sample
        keeps_folders = self._is_listed and (self._has_rewritten_documents or "json" in roles)
        parts = tuple(escaped_part(part, keeps_folders) for part in sample.parts)
        if parts != sample.parts and not self._has_said:
            self._has_said = True
            old = banned[0].stem + banned[0].tail
            log.warning(f"names that Windows forbids are escaped: '{old}' gives '{escaped(old)}'")
        return sample._replace(parts=parts)


def escaped_part(part: Part, keeps_folders: bool) -> Part:
    """A stem may end in a dot, since a tail follows; nor is a tail ever a device."""
    start = part.stem.rfind("/") + 1 if keeps_folders else 0
    stem = part.stem[:start] + escaped(f"{part.stem[start:]}.x").removesuffix(".x")
    return part._replace(stem=stem, tail=escaped(f"x{part.tail}").removeprefix("x"))
