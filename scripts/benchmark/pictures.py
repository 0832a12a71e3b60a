"""The inputs: photos that are given or made up, and every other kind derived from them."""

import itertools
import multiprocessing
import os
import shutil
from pathlib import Path

import numpy as np
from PIL import Image, JpegImagePlugin

_SIZES = {
    "web": [(500, 375), (500, 333), (375, 500), *((500, 280 + 3 * i) for i in range(61))],
    "camera": [(3264, 2448), (3456, 2304), (2448, 3264), (4000, 3000)],
    "png": [(768, 512), (512, 768), (1024, 680), (480, 320)],
}
_SUFFIXES = {"web": (".jpg", ".jpeg"), "camera": (".jpg", ".jpeg"), "png": (".png",)}
_GREY_EVERY = 28  # about as in ImageNet
_DERIVED = 12  # distinct pictures of each derived kind
# With few sizes, nearly every plan would come from a cache.
_DISTINCT_SIZES = {"web": 1000, "camera": 100, "png": 500}


def made_up(width, height, seed):
    """Costs about as much to code as a photo does."""
    rng = np.random.default_rng(seed)
    colours = Image.fromarray(rng.integers(30, 225, (12, 16, 3), np.uint8)).resize((width, height))
    grain = rng.integers(-12, 13, (height, width, 1), np.int16)
    return Image.fromarray((np.asarray(colours) + grain).clip(0, 255).astype(np.uint8))


def _distinct_sizes(paths, count):
    """Go round the photos, and find for each the nearest smaller size that none has had."""
    trims = sorted(itertools.product(range(64), repeat=2), key=sum)
    taken = set()
    for path in itertools.islice(itertools.cycle(paths), count):
        with Image.open(path) as photo:
            sizes = ((photo.width - x, photo.height - y) for x, y in trims)
        size = next((size for size in sizes if size not in taken and min(size) > 0), photo.size)
        taken.add(size)
        yield path, size


def _save_cropped(path, size, target):
    """Coded as the original is, so that it costs as much to decode."""
    with Image.open(path) as photo:
        coding = {}
        if isinstance(photo, JpegImagePlugin.JpegImageFile):
            coding = {
                "qtables": photo.quantization,
                "subsampling": JpegImagePlugin.get_sampling(photo),
                "progressive": "progressive" in photo.info,
            }
        photo.crop((0, 0, *size)).save(target, **coding)


def _sixteen_bits(photo):
    grain = np.random.default_rng(0).integers(0, 64, (photo.height, photo.width, 3), np.uint16)
    return np.asarray(photo).astype(np.uint16) * 256 + grain


def _save_rgb16(photo, path):
    import imagecodecs

    path.write_bytes(imagecodecs.png_encode(_sixteen_bits(photo)))


def _save_animation(photo, path):
    frames = [photo.crop((8 * i, 0, 8 * i + 320, 240)) for i in range(12)]
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=80)


def _save_heic(photo, path):
    import pillow_heif

    pillow_heif.from_pillow(photo).save(path, quality=70)


def _with_alpha(photo):
    return Image.merge("RGBA", (*photo.split(), Image.radial_gradient("L").resize(photo.size)))


def _mask(photo):
    return photo.reduce(16).resize(photo.size).quantize(8, dither=Image.Dither.NONE)


def _volume(photo):
    return np.asarray(photo.convert("L").resize((2048, 1024))).reshape(128, 128, 128, 1)


_KINDS = {
    "thumbnails": (".jpg", lambda photo, path: photo.resize((64, 64)).save(path, quality=90)),
    "panoramas": (".jpg", lambda photo, path: photo.resize((12000, 1500)).save(path, quality=90)),
    "huge": (".jpg", lambda photo, path: photo.resize((12240, 8170)).save(path, quality=90)),
    "grey": (".jpg", lambda photo, path: photo.convert("L").save(path, quality=90)),
    "progressive": (".jpg", lambda photo, path: photo.save(path, quality=90, progressive=True)),
    "alpha": (".png", lambda photo, path: _with_alpha(photo).save(path)),
    "masks": (".png", lambda photo, path: _mask(photo).save(path)),
    "grey16": (".png", lambda p, path: Image.fromarray(_sixteen_bits(p)[..., 0]).save(path)),
    "rgb16": (".png", _save_rgb16),
    "float": (".tiff", lambda photo, path: photo.convert("F").save(path)),
    "tiff": (".tiff", lambda photo, path: photo.save(path, compression="tiff_lzw")),
    "bmp": (".bmp", Image.Image.save),
    "webp": (".webp", Image.Image.save),
    "avif": (".avif", Image.Image.save),
    "heic": (".heic", _save_heic),
    "gif": (".gif", _save_animation),
    "animated-webp": (".webp", _save_animation),
    "volumes": (".npy", lambda photo, path: np.save(path, _volume(photo))),
}


class Pictures:
    def __init__(self, scratch, given, shrink=1):
        """`given` maps "web", "camera" and "png" to folders of real photos, or to None."""
        self._scratch, self._given, self._shrink = Path(scratch), given, shrink

    def originals(self, kind):
        """Copies in the scratch folder, so that they can be hard-linked."""
        folder = self._scratch / kind
        if not folder.exists():
            folder.mkdir()
            (self._derive if kind in _KINDS else self._gather)(kind, folder)
        return sorted(folder.iterdir())

    def of_many_sizes(self, kind):
        """The photos, each cropped to a size of its own."""
        if kind not in _DISTINCT_SIZES:
            return self.originals(kind)
        folder = self._scratch / f"{kind}-cropped"
        if not folder.exists():
            folder.mkdir()
            crops = _distinct_sizes(self.originals(kind), _DISTINCT_SIZES[kind] // self._shrink**2)
            work = [(*crop, folder / f"{n:06}{crop[0].suffix}") for n, crop in enumerate(crops)]
            with multiprocessing.get_context("fork").Pool() as pool:
                pool.starmap(_save_cropped, work)
        return sorted(folder.iterdir())

    def folder(self, kind, count):
        """`count` files, which go round those of many sizes as often as that takes."""
        folder = self._scratch / f"{kind}-{count}"
        if not folder.exists():
            paths = itertools.cycle(self.of_many_sizes(kind))
            folder.mkdir()
            for number, path in zip(range(count), paths, strict=False):
                os.link(path, folder / f"{number:06}{path.suffix}")
        return folder

    def distinct(self, count):
        """`count` web photos that all differ: the originals, and then turned or recoloured."""
        folder, originals = self._scratch / f"distinct-{count}", self.originals("web")
        folder.mkdir(exist_ok=True)
        variants = itertools.product(itertools.permutations(range(3)), (None, *Image.Transpose))
        changes = itertools.product(list(variants)[1:], originals)
        made = list(originals[:count])
        for (order, turn), path in itertools.islice(changes, count - len(made)):
            with Image.open(path) as photo:
                bands = photo.convert("RGB").split()
            moved = Image.merge("RGB", [bands[channel] for channel in order])
            made.append(folder / f"{len(made):06}.jpg")
            (moved if turn is None else moved.transpose(turn)).save(made[-1], quality=95)
        return made

    def _gather(self, kind, folder):
        suffixes = _SUFFIXES[kind]
        if not (given := self._given.get(kind)):
            for n, (width, height) in enumerate(_SIZES[kind]):
                picture = made_up(width // self._shrink, height // self._shrink, n)
                if n % _GREY_EVERY == _GREY_EVERY - 1:
                    picture = picture.convert("L")
                picture.save(folder / f"{n}{suffixes[0]}", quality=95)
            return
        paths = sorted(path for path in given.rglob("*") if path.suffix.lower() in suffixes)
        if not paths:
            raise SystemExit(f"there is no {suffixes[0]} file in {given}")
        for n, path in enumerate(paths[:50_000]):
            shutil.copyfile(path, folder / f"{n:06}{suffixes[0]}")

    def _derive(self, kind, folder):
        suffix, save = _KINDS[kind]
        for n, path in enumerate(self.originals("web")[: 2 if kind == "huge" else _DERIVED]):
            with Image.open(path) as photo:
                save(photo.convert("RGB").resize((640, 480)), folder / f"{n}{suffix}")
