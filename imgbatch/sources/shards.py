"""What tars and Parquet files have in common as IN."""

from collections.abc import Collection, Sequence

from imgbatch.layouts.listing import Listing
from imgbatch.options.settings import Settings
from imgbatch.request import digest
from imgbatch.sources.base import Container, Source


class Shards(Source):
    def __init__(
        self, listing: Listing, containers: Sequence[Container], settings: Settings
    ) -> None:
        super().__init__([listing.store])
        self._listing = listing
        self.containers = containers
        self.is_folder = not listing.is_named
        self.jpeg_bytes = sum(each.size for each in containers)  # as a rule
        if settings.shard_size and not listing.is_whole:
            # Outputs are then numbered, so other shards of this folder are another IN.
            self.origin = digest([self.origin, [each.name for each in containers]])

    def identities(self) -> set[int]:
        return {entry.identity for entry in self._listing.entries}

    def keys(self) -> Collection[str] | None:
        return [each.name for each in self.containers] if self._listing.is_whole else None
