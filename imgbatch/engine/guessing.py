"""What becomes of an image that may itself be a class map."""

from imgbatch.codecs import convert
from imgbatch.codecs.formats import FORMATS, format_of_name
from imgbatch.codecs.picture import Picture
from imgbatch.engine import pictures
from imgbatch.engine.companions import stage_masks
from imgbatch.engine.pictures import Staged
from imgbatch.engine.probed import Probed
from imgbatch.engine.sharing import Operations
from imgbatch.errors import SampleError
from imgbatch.labels.class_maps import is_class_map, is_on_paper, looks_like_mask, may_be_class_map
from imgbatch.options.settings import Settings
from imgbatch.plan.operations import Normalize, Place, Resample, Tone, Warp, blends
from imgbatch.samples.naming import LOSSY, mask_extension, split_extension
from imgbatch.samples.sample import Clues

NOTE = "class maps, sampled nearest (--images-only takes them for pictures)"


def is_in_question(probed: Probed) -> bool:
    clues: Clues | None = probed.sample.parts[0].about
    if not (clues and clues.may_be_class_map):
        return False
    if clues.named_as and clues.has_partner:
        return True
    if not (clues.named_as or may_be_class_map(probed.reader.header)):
        return False
    # A named filter, or a model's input, shows that the user takes it for a picture.
    return not any(
        (isinstance(operation, Resample) and operation.filter_chosen)
        or (isinstance(operation, Tone) and isinstance(operation.change, Normalize))
        for operation in probed.outline.plans[0].operations
    )


def holds_classes(picture: Picture, probed: Probed, settings: Settings) -> bool:
    image = probed.sample.parts[0]
    clues: Clues = image.about
    if clues.named_as:
        any_grey = clues.has_partner or clues.named_as == "depth"
        return looks_like_mask(picture, any_grey=any_grey, has_image=clues.has_partner)
    if not is_class_map(picture, image.content):
        return False
    # It may as well be a flat drawing, and a format that would ruin a class map speaks for that.
    if settings.format in LOSSY and not settings.lossless:
        return (clues.has_photos_apart or clues.has_partner) and not is_on_paper(picture)
    return not (clues.is_among_photos and is_on_paper(picture))


def stage_class_map(
    picture: Picture, probed: Probed, each_output: list[Operations], settings: Settings
) -> tuple[Probed, list[Staged]]:
    """As a mask. The sample comes back with a lossless format, and so perhaps another name."""
    image, *others = probed.sample.parts
    clues: Clues = image.about
    if probed.outline.is_random and clues.has_photos_apart and not clues.has_partner:
        raise SampleError(
            "is a class map, and its random draws would not be its photo's",
            "pair them with --masks, or add --images-only if it is a picture",
        )
    # Where there are no photos, a fill or a conversion can only be meant for the class maps.
    is_meant = not (clues.has_photos_apart or clues.has_partner)
    calibration, picture = picture.calibration, picture.noting(NOTE)
    if calibration and (calibration.georeference or calibration.no_data is not None):
        # Its padding is missing data, as any map's.
        staged = pictures.stage_image(picture, each_output, "tiff", settings, nearest=True)
    else:
        fill = _chosen_fill(each_output[-1], picture, settings) if is_meant else None
        as_masks = zip(stage_masks(picture, each_output, settings, fill), each_output, strict=True)
        staged = [
            Staged(work, pictures.result_of(result, operations, work.program.result), is_meant)
            for (work, result, _), operations in as_masks
        ]
    if FORMATS[str(probed.outline.target)].holds_indices:
        return probed, staged
    extension = mask_extension(split_extension(image.name)[1])
    image = image._replace(tail=split_extension("_" + image.tail)[0][1:] + extension)
    target = format_of_name(extension)
    outline = probed.outline._replace(target=target and target.name)
    sample = probed.sample._replace(parts=(image, *others))
    return probed._replace(sample=sample, outline=outline), staged


def for_filtering(picture: Picture, probed: Probed, each_output: list[Operations]) -> Picture:
    """A palette picture that is known to be no class map gives up its indices to be filtered."""
    if not picture.mode.indexed or probed.sample.parts[0].about is None:
        return picture
    if any(blends(operation) for operations in each_output for operation in operations):
        return convert.expand(picture)
    return picture


def _chosen_fill(
    operations: Operations, picture: Picture, settings: Settings
) -> tuple[float, ...] | None:
    chosen = [op.fill for op in operations if isinstance(op, Place | Warp) and op.fill_chosen]
    if settings.given("mask_fill") or picture.mode.indexed or not chosen:
        return None
    return chosen[-1] if isinstance(chosen[-1], tuple) and len(chosen[-1]) == 1 else None
