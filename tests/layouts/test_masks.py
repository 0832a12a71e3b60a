"""Masks, depth maps and lone class maps; and pictures that only look like them."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

from imgbatch import UsageError
from tests.layouts.making import assert_filtered, assert_moved_as_mask, class_map, put, run
from tests.support import noise, photo, pixels, run_here, save, tree

RESIZE = "resize --size 33x17"
RANDOM = "random-resized-crop --size 24"
DEPTH = Image.fromarray(np.asarray(photo(100, 50).convert("L")) * np.uint16(200))


@pytest.mark.parametrize(
    ("image", "mask", "picture"),
    [
        ("images/a.jpg", "masks/a.png", class_map()),
        ("train/images/a.png", "train/labels/a.png", class_map("P")),
        ("VOC/JPEGImages/a.jpg", "VOC/SegmentationClass/a.png", class_map("P")),
        ("images/training/a.jpg", "annotations/training/a.png", class_map()),
        (
            "leftImg8bit/val/x/x_1_leftImg8bit.png",
            "gtFine/val/x/x_1_gtFine_color.png",
            class_map("RGB"),
        ),
        ("train/a.png", "trainannot/a.png", class_map()),
        ("train/a.png", "train_labels/a_L.png", class_map("RGB")),
        ("segmentation/img/image_7.jpg", "segmentation/gt/mask_7.png", class_map()),
        ("a.jpg", "a_mask.png", class_map()),
        ("a.color.jpg", "a.depth.png", DEPTH),
        ("rgb/a.png", "depth/a.png", photo(100, 50).convert("L")),
        ("bottle/test/broken/0.png", "bottle/ground_truth/broken/0_mask.png", class_map()),
    ],
)
def test_a_mask_is_found_by_its_name_and_content(image, mask, picture):
    put({image: None, mask: picture, image.replace(".", "2.", 1): None})
    [recognised] = run(RESIZE).recognised
    assert recognised.startswith(("masks: 1 ", "depth maps: 1 "))
    assert tree("out").keys() == tree("in").keys()
    assert_moved_as_mask(mask)
    [record] = run_here(RANDOM, target="random", include=image)
    cut = picture.crop(record.box).resize((24, 24), Image.Resampling.NEAREST)
    np.testing.assert_array_equal(pixels(f"random/{mask}"), pixels(cut))


def test_a_copys_number_comes_before_both_suffixes():
    put({"x_leftImg8bit.png": None, "x_gtFine_labelIds.png": class_map()})
    run(RESIZE, copies=2, format="jpeg")
    ends = ("gtFine_labelIds.png", "leftImg8bit.jpg")
    assert list(tree("out")) == [f"x_{copy}_{end}" for copy in (0, 1) for end in ends]


def test_a_mask_never_crosses_to_another_split_or_dataset():
    photos = dict.fromkeys(["train/images/a.jpg", "train/images/c.jpg", "val/images/b.jpg"])
    put(photos | dict.fromkeys(["train/masks/a.png", "train/masks/b.png"], class_map()))
    assert run(RESIZE).orphans == ["train/masks/b.png"]


def test_a_jpeg_mask_becomes_a_png_and_one_of_another_size_fails():
    white = class_map().point(lambda value: 255 * bool(value)).convert("RGB")
    put({"images/a.jpg": None, "images/b.jpg": None, "masks/a.jpg": white})
    put({"masks/b.jpg": white.resize((50, 25))})
    assert "is for a picture of 50x25" in run_here(RESIZE)[1].error
    assert_moved_as_mask("masks/a.png", "masks/a.jpg")


def test_a_mask_that_fits_two_images_is_a_question():
    put({"left/a.jpg": None, "right/a.jpg": None, "masks/a.png": class_map()})
    with pytest.raises(UsageError, match=r"'left/a.jpg' or to 'right/a.jpg'; .*--exclude"):
        run(RESIZE)
    assert run(RESIZE, exclude="right/*").recognised == ["masks: 1 masks/*.png"]


def test_masks_can_still_be_done_apart_from_their_images():
    put({"images/a.jpg": None, "masks/a.png": class_map()})
    run(RESIZE, exclude="masks/*")
    assert list(tree("out")) == ["images/a.jpg"]
    run(f"{RESIZE} --filter nearest", include="masks/*")
    assert_moved_as_mask("masks/a.png")


@pytest.mark.parametrize("given", [("in/masks", "out/masks"), ("in", "out")])
def test_named_masks_are_found_from_the_root_of_a_dataset(given):
    put({"images/train/a.jpg": None, "masks/train/a.png": class_map()})
    run(RESIZE, masks=[given])
    assert_moved_as_mask("masks/train/a.png")


def drawing(seed):
    image = Image.new("RGB", (100, 50), "white")
    ImageDraw.Draw(image).ellipse((5 + seed, 5, 60, 40), "red", "black")
    return image


def fog(seed):
    return photo(100, 50, seed).point(lambda value: 140 + value // 16)


def x_ray(seed):
    return Image.fromarray(np.asarray(photo(100, 50, seed).convert("L")) * np.uint16(257))


@pytest.mark.parametrize("folder", ["mask", "labels", "with_mask", "seg"])
@pytest.mark.parametrize(
    ("extension", "make"),
    [
        ("jpg", lambda seed: photo(100, 50, seed)),
        ("jpg", fog),
        ("png", lambda seed: photo(100, 50, seed).convert("L")),
        ("png", lambda seed: noise(100, 50, seed=seed).quantize(16)),
        ("png", lambda seed: Image.new("RGB", (100, 50), (200, seed, 9))),
        ("png", drawing),
        ("png", x_ray),
    ],
)
def test_a_class_folder_stays_a_class_folder(folder, extension, make):
    """Its pictures have the names and the sizes of the other class's."""
    names = [f"{each}/{n}.{extension}" for each in (folder, "other") for n in range(3)]
    put({name: make(seed) for seed, name in enumerate(names)})
    assert run(RESIZE).recognised == []
    assert list(tree("out")) == sorted(names)
    if extension == "png":
        assert_filtered(names[0])


@pytest.mark.parametrize("mode", ["L", "P", "I;16"])
def test_a_lone_class_map_is_sampled_nearest_and_padded_with_the_mask_fill(mode):
    put({"a.png": class_map(mode)})
    [record] = run_here(RESIZE)
    assert "class maps, sampled nearest" in record.notes[0]
    assert_moved_as_mask("a.png")
    run("letterbox --size 64", target="boxed")
    run("letterbox --size 64", target="filled", mask_fill=255)
    assert set(pixels("boxed/a.png").flat) == {0, 5, 15}
    assert set(pixels("filled/a.png").flat) == {0, 5, 15, 255}


def test_it_stays_lossless_whatever_the_format_and_its_name_is_guarded():
    put({"a.png": class_map(), "a.txt": "words", "b.jpg": None})
    assert {record.output for record in run_here(RESIZE, format="webp")} == {"a.png", "b.webp"}
    assert_moved_as_mask("a.png")
    assert {record.status for record in run_here(RESIZE, format="webp")} == {"skipped"}
    put({"a.png": "mine"}, "taken")
    [error] = filter(None, (each.error for each in run_here(RESIZE, target="taken", format="webp")))
    assert "'taken/a.png' exists" in error


def test_a_fill_or_a_colour_is_for_the_class_maps_only_if_there_are_no_photos():
    put({"a.png": class_map()})
    run("pad-square --fill 200", target="alone", color="rgb")
    assert (pixels("alone/a.png")[0, 0] == (200, 200, 200)).all()
    put({"b.png": None})
    run("pad-square --fill 200", color="rgb")
    assert pixels("out/a.png")[0, 0] == 0


@pytest.mark.parametrize(
    ("step", "options"), [("--filter bicubic", {}), ("", {"images_only": True})]
)
def test_the_guess_can_be_overridden(step, options):
    put({"a.png": class_map()})
    run(RESIZE)
    run(f"{RESIZE} {step}", overwrite=bool(step), **options)
    assert_filtered("a.png")


@pytest.mark.parametrize("name", ["b.jpg", "b.png"])
def test_under_a_random_step_beside_photos_it_fails(name):
    put({"a.png": class_map(), "c.png": class_map()})
    run(RANDOM, target="alone")
    put({name: None})
    errors = {record.input: record.error for record in run_here(RANDOM)}
    assert errors[name] is None
    assert "--masks" in errors["a.png"]


def test_photos_and_scans_are_filtered_but_a_1_bit_mask_is_not():
    page = Image.new("1", (100, 50), 1)
    ImageDraw.Draw(page).text((4, 4), "a scanned page")
    scan = photo(100, 50).convert("L")
    scan.paste(0, (0, 0, 85, 50))  # mostly black, as an X-ray may be
    put({"grey.png": scan, "palette.png": photo(100, 50).quantize(256), "mask.png": page})
    save(page, "in/fax.tif", compression="group4")
    save(page, "in/scan.png", dpi=(300, 300))
    run(RESIZE)
    for name in ("grey.png", "palette.png", "fax.tif", "scan.png"):
        assert_filtered(name)
    assert_moved_as_mask("mask.png")


def assert_cut_alike(image, mask, target="random"):
    [record] = (each for each in run_here(RANDOM, target=target) if each.input == image)
    with Image.open(f"in/{mask}") as whole:
        cut = whole.convert("RGB").crop(record.box).resize((24, 24), Image.Resampling.NEAREST)
    with Image.open(f"{target}/{mask.replace('.gif', '.png')}") as ours:
        np.testing.assert_array_equal(np.asarray(ours.convert("RGB")), np.asarray(cut))


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("x/{}.jpg", "y/{}.png"),
        ("A/train/{}.png", "B/train/{}.png"),
        ("s{}/image.png", "s{}/mask.png"),
        ("images/{}.jpg", "masks2/{}.png"),
        ("images/{}.jpg", "masks/rgb/{}.png"),
        ("training/images/2{}_training.tif", "training/1st_manual/2{}_manual1.gif"),
        ("Image_0{}L.jpg", "Image_0{}L_1stHO.png"),
        ("{}.jpg", "{}.png"),
    ],
)
def test_colour_masks_are_paired_with_little_help_from_their_names(image, mask):
    for number in range(3):
        put({image.format(number): None, mask.format(number): class_map("RGB")})
    [recognised] = run(RESIZE).recognised
    assert recognised.startswith("masks: 3 ")
    assert_cut_alike(image.format(1), mask.format(1))


def test_a_copys_number_has_one_place_in_all_of_drives_names():
    put({"images/21_training.tif": None, "mask/21_training_mask.png": class_map()})
    put({"1st_manual/21_manual1.png": class_map()})
    run(RESIZE, copies=2)
    names = {
        "images/21_1_training.tif",
        "mask/21_1_training_mask.png",
        "1st_manual/21_1_manual1.png",
    }
    assert names < tree("out").keys()


@pytest.mark.parametrize(
    ("photos", "mask"),
    [
        (["images/a.jpg"], "masks/other.png"),
        (["s1/t1.png", "s1/t2.png"], "s1/mask.png"),
        (["images/v1/a.jpg"], "masks/v2/a.png"),
        (["left/a.jpg", "right/a.jpg"], "y/a.png"),
    ],
)
def test_a_colour_mask_that_finds_no_image_is_not_blended(photos, mask):
    put(dict.fromkeys(photos) | {mask: class_map("RGB")})
    assert run(RESIZE, format="jpeg").recognised == []
    assert_moved_as_mask(mask)
    errors = {record.input: record.error for record in run_here(RANDOM, target="random")}
    assert "--masks" in errors[mask]


@pytest.mark.parametrize("folder", ["masks", "masks/val"])
def test_in_may_be_a_folder_of_colour_masks(folder):
    put({"a.png": class_map("RGB")}, folder)
    run(RESIZE, folder)
    expected = class_map("RGB").resize((33, 17), Image.Resampling.NEAREST)
    np.testing.assert_array_equal(pixels("out/a.png"), pixels(expected))


def smooth_drawing(seed):
    ring = Image.new("RGB", (1600, 800), "white")
    ImageDraw.Draw(ring).ellipse((80 + seed, 80, 700, 640), "red")
    return ring.resize((100, 50))


@pytest.mark.parametrize(
    ("files", "folder"),
    [
        ({"photo/0.jpg": None, "sketch/0.png": smooth_drawing(0)}, "sketch"),
        ({"photo/0.jpg": None, "parts/bolt.png": smooth_drawing(0)}, "parts"),
        ({"lung_segmentation/0.png": x_ray(0)}, "lung_segmentation"),
        ({"mask/0.png": drawing(0), "hat/1.png": drawing(1)}, "mask"),
        ({"photo/0.jpg": None, "logo/0.png": drawing(0), "logo/1.png": drawing(1)}, "logo"),
    ],
)
def test_too_little_evidence_leaves_pictures_as_they_are(files, folder):
    put(files)
    run(RESIZE)
    assert_filtered(next(name for name in files if name.startswith(folder)))


def test_a_smaller_depth_map_is_scaled_but_never_cut_apart_from_its_image():
    put({"rgb/a.png": None, "depth/a.png": DEPTH.resize((50, 25))})
    run(RESIZE)
    assert_moved_as_mask("depth/a.png")
    with pytest.raises(UsageError, match=r"'depth/a.png' has another size than 'rgb/a.png'"):
        run("crop --size 20", target="cut")


@pytest.mark.parametrize("packed", [False, True])
def test_a_soft_matte_is_padded_as_a_mask(packed):
    put({"images/a.jpg": None, "masks/a.png": photo(100, 50).convert("L")})
    if packed:
        run("flip --vertical", target="packed", shard_size=1)
    run("letterbox --size 64", *["packed"] * packed, unpack=packed)
    assert not pixels("out/images/a.masks.png" if packed else "out/masks/a.png")[:16].any()


@pytest.mark.parametrize("photos", [{}, {"b.jpg": None}])
@pytest.mark.parametrize("mode", ["L", "P"])
def test_a_flat_drawing_takes_the_format_that_is_asked_for(mode, photos):
    put({"a.png": drawing(0).convert(mode)} | photos)
    run(RESIZE, format="jpeg")
    assert list(tree("out")) == ["a.jpg", *photos]


def test_the_question_about_a_picture_beside_a_photo_offers_masks():
    put({"a.jpg": None, "a.png": photo(100, 50).quantize(256)})
    put({"a.json": {"shapes": [], "imagePath": "a.jpg"}})
    with pytest.raises(UsageError, match=r"'a.jpg' or to 'a.png'; .*--masks"):
        run()
    put({"a.png": class_map("P")})
    assert run().recognised == ["masks: 1 *.png", "labelme: 1 file"]


def test_two_classes_of_flat_drawings_are_not_each_others_masks():
    for n in range(3):
        put({f"cat/{n}.png": drawing(n).convert("P"), f"dog/{n}.png": drawing(n).convert("L")})
    assert run(RESIZE, format="jpeg").recognised == []
    assert {name[-4:] for name in tree("out")} == {".jpg"}


def photo_of(picture, seed):
    return Image.blend(picture.convert("RGB"), noise(100, 50, seed=seed), 0.2)


@pytest.mark.parametrize("is_traced", [True, False])
def test_pictures_on_white_are_masks_only_if_their_edges_are_their_photos(is_traced):
    for n in range(3):
        image = photo_of(drawing(n), n) if is_traced else None
        put({f"x/{n}.jpg": image, f"y/{n}.png": drawing(n)})
    assert run(RESIZE).recognised == ["masks: 3 y/*.png"] * is_traced
    (assert_moved_as_mask if is_traced else assert_filtered)("y/1.png")


def test_grey_photos_beside_a_class_in_colour_are_no_soft_mattes():
    for n in range(3):
        put({f"mask/{n}.png": noise(100, 50, seed=n).convert("L"), f"hat/{n}.jpg": None})
    assert run(RESIZE).recognised == []
    assert_filtered("mask/1.png")


def test_a_flat_drawing_among_photos_is_filtered():
    put({"a.png": drawing(0).convert("L"), "b.jpg": None})
    run(RESIZE)
    assert_filtered("a.png")


def test_rendered_images_with_flat_colours_keep_their_masks():
    put({"x/a.png": class_map("RGB"), "y/a.png": class_map("P")})
    assert run(RESIZE).recognised == ["masks: 1 y/*.png"]


def soft_matte():
    return class_map().point(lambda value: 255 * bool(value)).filter(ImageFilter.GaussianBlur(1))


def test_soft_masks_beside_their_grey_photos_share_their_draws():
    photos = {f"{kind}/Imgs/{kind}.jpg": photo(100, 50).convert("L") for kind in ("crack", "hole")}
    put(photos | {name.replace("jpg", "png"): soft_matte() for name in photos})
    put({"overview.jpg": photo(100, 50), "overview.png": photo(100, 50)})
    assert run(RESIZE).recognised == ["masks: 2 Imgs/*.png"]
    assert_filtered("overview.png")
    [record] = run_here(RANDOM, target="random", include="hole.jpg")
    cut = soft_matte().crop(record.box).resize((24, 24), Image.Resampling.NEAREST)
    np.testing.assert_array_equal(pixels("random/hole/Imgs/hole.png"), pixels(cut))


def test_a_drawing_saved_in_two_formats_is_not_its_own_mask():
    put({f"{name}.{end}": soft_matte() for name in "ab" for end in ("jpg", "png")})
    assert run(RESIZE).recognised == []
    assert_filtered("a.png")


def test_an_image_that_would_take_its_masks_name_is_refused_by_both_names():
    put({"a.bmp": None, "a.png": class_map()})
    with pytest.raises(UsageError, match=r"'a.bmp' and its mask 'a.png' would both give.*--masks"):
        run(RESIZE, format="png")
