"""The options that every command shares, in the groups that `--help-all` shows."""

from imgbatch.codecs.formats import DEFAULT_QUALITY, DEFAULT_SUBSAMPLING, LAYOUTS
from imgbatch.errors import UsageError
from imgbatch.options import drop_rules, values
from imgbatch.options.declaration import Declared, Option
from imgbatch.options.values import IN_AND_OUT, SWITCH, choice, integer


class Input(Declared):
    files_from: Option[str | None] = Option(
        values.PATH, None, "Take only the files listed here, one a line; - reads standard input."
    )
    null: Option[bool] = Option(SWITCH, False, "The list is separated by NULs.", short="-0")
    include: Option[tuple[str, ...]] = Option(
        values.GLOB, (), "Take only images whose path or name matches. Repeats.", repeats=True
    )
    exclude: Option[tuple[str, ...]] = Option(
        values.GLOB, (), "Leave out images whose path or name matches. Repeats.", repeats=True
    )
    drop: Option[tuple[str, ...]] = Option(drop_rules.RULE, (), drop_rules.HELP, repeats=True)
    auto_orient: Option[bool] = Option(SWITCH, True, "Ignore the EXIF orientation.")
    max_pixels: Option[int] = Option(
        values.PIXELS,
        500_000_000,
        "Refuse more pixels, frames included. resize --max-area shrinks.",
    )
    layout: Option[str | None] = Option(choice(*LAYOUTS), None, "The axes of .npy arrays.")
    shard: Option[tuple[int, int] | None] = Option(
        values.SHARD, None, "Do part I of N of the work, counting from 0."
    )


class Output(Declared):
    format: Option[str | None] = Option(
        choice("jpeg", "png", "webp", "avif", "tiff", "npy", jpg="jpeg", tif="tiff"),
        None,
        "Write this format instead of each file's own.",
    )
    quality: Option[int | None] = Option(
        integer(1, 100), None, f"For JPEG, WebP and AVIF: 1 to 100.  [default: {DEFAULT_QUALITY}]"
    )
    subsampling: Option[str | None] = Option(
        choice("420", "422", "444"), None, f"Of JPEG and AVIF.  [default: {DEFAULT_SUBSAMPLING}]"
    )
    lossless: Option[bool] = Option(SWITCH, False, "Write WebP and AVIF without loss.")
    color: Option[str] = Option(
        choice("keep", "rgb", "gray", "rgba", grey="gray"), "keep", "Convert every image."
    )
    background: Option[tuple[int, int, int] | None] = Option(
        values.COLOR, None, "Shows where alpha has to be flattened.  [default: white]"
    )
    dtype: Option[str | None] = Option(
        choice("uint8", "uint16", "int16", "float32"), None, "Convert the samples."
    )
    to_srgb: Option[bool] = Option(SWITCH, False, "Convert through the colour profile to sRGB.")
    keep_metadata: Option[bool] = Option(SWITCH, False, "Keep EXIF, GPS, XMP and comments.")
    overwrite: Option[bool] = Option(
        SWITCH, False, "Replace files that these options did not write. Inputs are never replaced."
    )
    shard_size: Option[int | None] = Option(
        integer(1), None, "Pack into OUT/00000.tar, ... with N samples each."
    )
    pack: Option[str | None] = Option(
        choice("tar", "parquet"), None, "The container of OUT's shards.  [default: IN's, or tar]"
    )
    unpack: Option[bool] = Option(SWITCH, False, "Write the samples of shards as files in OUT.")


class Chance(Declared):
    seed: Option[int] = Option(integer(0, 2**64 - 1), 0, "The same seed gives the same draws.")
    copies: Option[int] = Option(
        integer(1, 10_000), 1, "Write NAME_0, NAME_1, ..., each with its own draws."
    )


class Labels(Declared):
    images_only: Option[bool] = Option(SWITCH, False, "Look for no labels, captions or tables.")
    as_is: Option[tuple[str, ...]] = Option(
        values.NAME,
        (),
        "Copy these files, or this field, untouched. Repeats.",
        repeats=True,
    )
    masks: Option[tuple[tuple[str, str], ...]] = Option(
        IN_AND_OUT, (), "Masks or depth maps, paired by path. Repeats.", repeats=True, words=2
    )
    mask_suffix: Option[tuple[str, ...]] = Option(
        values.TEXT, (), "Ends a mask's name, as _mask. One, or one a --masks.", repeats=True
    )
    image_suffix: Option[str | None] = Option(
        values.TEXT, None, "Ends an image's name but not its labels', as .color."
    )
    mask_fill: Option[tuple[float, ...]] = Option(values.NUMBERS, 0, "Pads masks; never scaled.")
    yolo: Option[tuple[str, str] | None] = Option(IN_AND_OUT, None, "YOLO label folders.", words=2)
    coco: Option[tuple[str, str] | None] = Option(IN_AND_OUT, None, "COCO JSON files.", words=2)
    voc: Option[tuple[str, str] | None] = Option(
        IN_AND_OUT, None, "Pascal VOC XML folders.", words=2
    )
    sidecars: Option[tuple[str, ...] | None] = Option(
        values.EXTENSIONS, None, "Copy these files from beside each image."
    )
    label_frame: Option[str] = Option(
        choice("upright", "stored"), "upright", "The picture that labels and masks refer to."
    )
    min_visibility: Option[float] = Option(
        values.number(0, 1), 0, "Drop a shape with less of its area left in the picture."
    )
    yolo_config: Option[str | None] = Option(
        values.PATH, None, "The dataset's YAML file, for kpt_shape and flip_idx."
    )
    flip_idx: Option[tuple[int, ...] | None] = Option(
        values.SWAPS, None, "The keypoint that each becomes in a mirror."
    )


class Running(Declared):
    device: Option[str] = Option(values.DEVICE, "auto", "Where the kernels run.")
    batch_size: Option[int] = Option(integer(1, 65_535), 32, "Images in a batch.")
    jobs: Option[int | None] = Option(
        integer(0, 4096), None, "Worker processes.  [default: one a core]", short="-j"
    )
    fast: Option[bool] = Option(SWITCH, False, "Shrink JPEGs as they are decoded. Not exact.")
    ray: Option[str | None] = Option(values.TEXT, None, "Run on the Ray cluster at this address.")
    fail_fast: Option[bool] = Option(SWITCH, False, "Stop at the first failure.")


class Reporting(Declared):
    save_attrs: Option[bool] = Option(SWITCH, False, "Write every record to OUT/attrs.jsonl.")
    dry_run: Option[bool] = Option(SWITCH, False, "Say what a run would do, and write nothing.")
    preview: Option[str | None] = Option(
        values.PATH, None, "Draw a few samples, before and after, to a PNG."
    )


LABEL_OPTIONS = ("masks", "yolo", "coco", "voc")
SUBSET_OPTIONS = ("include", "exclude", "files_from")
# Options that choose the work or say how it is run, but never change a byte of an output.
_NOT_DECISIVE = {
    *("files_from", "null", "include", "exclude", "max_pixels", "shard", "overwrite"),
    *("masks", "yolo", "coco", "voc", "sidecars", "yolo_config", "images_only", "as_is"),
    *("device", "batch_size", "jobs", "ray", "fail_fast", "save_attrs", "dry_run", "preview"),
}


class Settings(Input, Output, Chance, Labels, Running, Reporting):
    def __post_init__(self) -> None:
        object.__setattr__(self, "drop", sorted(set(self.drop)))  # their order changes nothing
        self.refuse_without("null", "files_from")
        self.refuse_together("shard_size", "unpack")
        self.refuse_together("pack", "unpack")
        self.refuse_together("lossless", "quality")
        self.refuse_together("lossless", "subsampling")
        if self.lossless and self.format == "jpeg":
            raise UsageError("--format jpeg cannot be --lossless", "use webp, avif or png")
        if self.masks and len(self.mask_suffix) not in (0, 1, len(self.masks)):
            raise UsageError("--mask-suffix is given too often", "give one, or one a --masks")
        if self.preview and not self.preview.lower().endswith(".png"):
            raise UsageError("--preview writes a PNG", "end its name in .png")
        if self.ray and ":" in self.device:
            raise UsageError(
                f"--device {self.device} cannot be used with --ray, which assigns the GPUs",
                "use --device cuda",
            )

    @property
    def drops_twins(self) -> bool:
        return drop_rules.DUPLICATES in self.drop or drop_rules.NEAR_DUPLICATES in self.drop

    @property
    def sifts_first(self) -> bool:
        """Whether IN is read once before the run, to tell which samples are left out."""
        return self.drops_twins or bool(self.drop and self.shard_size)

    def label_folders(self) -> list[tuple[str, str, str]]:
        """Each one's option, IN and OUT. Their roots count from 1."""
        folders = [("masks", *pair) for pair in self.masks]
        named = {"yolo": self.yolo, "voc": self.voc}
        return folders + [(option, *pair) for option, pair in named.items() if pair]

    def decisive(self) -> dict[str, object]:
        """The options, of those that are set, that decide what is written."""
        return {k: v for k, v in self.changed().items() if k not in _NOT_DECISIVE}
