"""The Python interface, which the command line uses too."""

# `inspect.signature` would evaluate names that are imported only for type checkers.
from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, overload

from imgbatch.errors import UsageError
from imgbatch.options.drop_rules import UNLABELLED
from imgbatch.options.settings import Settings
from imgbatch.steps.base import ObjectStep, Step
from imgbatch.steps.color_jitter import refuse_clamping
from imgbatch.steps.parsing import parse_step
from imgbatch.steps.presets import PRESETS
from imgbatch.steps.recipes import read_recipe
from imgbatch.threads import DELAYING_FORKS

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray
    from PIL.Image import Image

    from imgbatch.driver import Run

Location = str | os.PathLike[str]
type AnyImage = Image | NDArray[Any] | bytes | dict[str, Any] | Location


class Pipeline(Settings):
    """Steps, and the options that every command shares, as keywords.

    >>> Pipeline([PadSquare(), "resize --size 336"], format="png")
    """

    steps: Sequence[Step | str] = dataclasses.field(default=(), kw_only=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        given = [self.steps] if isinstance(self.steps, str | Step) else self.steps
        object.__setattr__(self, "steps", tuple(map(_as_step, given)))
        refuse_clamping(self.parsed_steps)
        if UNLABELLED in self.drop and any(isinstance(step, ObjectStep) for step in self.steps):
            raise UsageError("--drop unlabelled has no effect where every output is an object")

    @classmethod
    def preset(cls, name: str, *more: Step | str, **options: Any) -> Pipeline:
        """A named chain, which converts to RGB first, and then any `more` steps."""
        if name not in PRESETS:
            raise UsageError(f"there is no preset {name!r}", f"use one of {', '.join(PRESETS)}")
        return cls([*PRESETS[name], *more], **{"color": "rgb"} | options)

    @classmethod
    def from_recipe(cls, path: Location, *more: Step | str, **options: Any) -> Pipeline:
        """The chain in a processor's JSON, and then any `more` steps.

        It is Hugging Face's or onnxruntime-extensions'. With an image `format`, Hugging Face's
        ends after the geometry.
        """
        format = Settings(format=options.pop("format", None)).format
        steps, implied = read_recipe(os.fspath(path), format)
        return cls([*steps, *more], **implied | options)

    @overload
    def __call__[ImageT: (Image, NDArray[Any], bytes, dict[str, Any])](
        self, image: ImageT, *, name: str | None = None
    ) -> ImageT: ...
    @overload
    def __call__(self, image: Location, *, name: str | None = None) -> bytes: ...
    @overload
    def __call__(
        self, image: AnyImage, mask: AnyImage, *, name: str | None = None
    ) -> tuple[Any, ...]: ...
    @overload
    def __call__(
        self,
        image: AnyImage,
        mask: AnyImage | None = None,
        *,
        boxes: ArrayLike,
        name: str | None = None,
    ) -> tuple[Any, ...]: ...
    def __call__(
        self,
        image: AnyImage,
        mask: AnyImage | None = None,
        *,
        boxes: ArrayLike | None = None,
        name: str | None = None,
    ) -> Any:
        """Transform one image, which gives one of its own kind; a path gives a file's bytes.

        With a mask or with boxes (x0, y0, x1, y1, in pixels), the result is a tuple: the image,
        then the mask, then the boxes that are left and their positions among those given.
        Chance is drawn from `name`, or else from `random`. Raises SampleError.
        """
        with DELAYING_FORKS:
            from imgbatch.in_memory.calls import one

        return one(self.parsed_steps, self, image, mask, boxes, name, as_arrays=False)

    @overload
    def to_array(self, image: AnyImage, *, name: str | None = None) -> NDArray[Any]: ...
    @overload
    def to_array(
        self, image: AnyImage, mask: AnyImage, *, name: str | None = None
    ) -> tuple[NDArray[Any], ...]: ...
    @overload
    def to_array(
        self,
        image: AnyImage,
        mask: AnyImage | None = None,
        *,
        boxes: ArrayLike,
        name: str | None = None,
    ) -> tuple[NDArray[Any], ...]: ...
    def to_array(
        self,
        image: AnyImage,
        mask: AnyImage | None = None,
        *,
        boxes: ArrayLike | None = None,
        name: str | None = None,
    ) -> Any:
        """Like a call, but the image and the mask come back as arrays."""
        with DELAYING_FORKS:
            from imgbatch.in_memory.calls import one

        return one(self.parsed_steps, self, image, mask, boxes, name, as_arrays=True)

    @overload
    def apply[ImageT: (Image, NDArray[Any], bytes, dict[str, Any])](
        self, images: Iterable[ImageT], names: Iterable[str] | None = None
    ) -> list[ImageT]: ...
    @overload
    def apply(
        self, images: Iterable[Location], names: Iterable[str] | None = None
    ) -> list[bytes]: ...
    def apply(self, images: Iterable[AnyImage], names: Iterable[str] | None = None) -> list[Any]:
        """Like a call on each image, on threads. The list holds every copy and tile, in order.

        What `drop` leaves out for its size, or as blank, is missing from it.
        """
        with DELAYING_FORKS:
            from imgbatch.in_memory.calls import many

        return many(self.parsed_steps, self, images, names, as_arrays=False)

    def to_arrays(
        self, images: Iterable[AnyImage], names: Iterable[str] | None = None
    ) -> list[NDArray[Any]]:
        """Like `apply`, but every result is an array, as one that Pillow cannot hold must be."""
        with DELAYING_FORKS:
            from imgbatch.in_memory.calls import many

        return many(self.parsed_steps, self, images, names, as_arrays=True)

    def run(self, source: Location | Iterable[Location], target: Location) -> Run:
        """Check everything now, raising UsageError; then do the work as the result is iterated.

        Several sources keep their paths from the nearest folder that holds them all.
        """
        return self._start(source, os.fspath(target))

    def check(self, source: Location | Iterable[Location]) -> Run:
        """Like `run`, but decode everything and write nothing."""
        return self._start(source, None)

    @property
    def parsed_steps(self) -> tuple[Step, ...]:
        return tuple(step for step in self.steps if isinstance(step, Step))

    def _start(self, source: Location | Iterable[Location], target: str | None) -> Run:
        from imgbatch.driver import Run

        location = (
            os.fspath(source)
            if isinstance(source, str | os.PathLike)
            else tuple(os.fspath(each) for each in source)
        )
        if not (location and all(location)) or target == "":
            raise UsageError("IN and OUT cannot be empty", "write . for the current folder")
        return Run(self.parsed_steps, Settings(**self.changed()), location, target)


def _as_step(step: object) -> Step:
    if isinstance(step, str):
        return parse_step(step)
    if not isinstance(step, Step):
        raise TypeError(f"{step!r} is not a step; write Resize(size=224) or 'resize --size 224'")
    return step
