"""What a layout is."""

from imgbatch.layouts.dataset import Dataset


class Layout:
    """One kind of file in a dataset. It claims its files, and attaches them to their images."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.settings = dataset.settings

    def take_named(self) -> None:
        """The files that options name."""

    def recognise(self) -> None:
        """Those that names and content show to be of this kind, among the files still unclaimed."""
