"""The script that people write with OpenCV: area when shrinking, cubic when enlarging."""

import shutil

import cv2
from driver import QUALITY, fitted, main


def pad(image, width, height):
    across, down = max(0, width - image.shape[1]), max(0, height - image.shape[0])
    borders = down // 2, down - down // 2, across // 2, across - across // 2
    return cv2.copyMakeBorder(image, *borders, cv2.BORDER_CONSTANT) if across or down else image


def apply(image, name, argument):
    height, width = image.shape[:2]
    if name == "pad_square":
        return pad(image, max(width, height), max(width, height))
    if name == "crop":
        image = pad(image, argument, argument)
        top, left = ((side - argument) // 2 for side in image.shape[:2])
        return image[top : top + argument, left : left + argument]
    size = fitted(name, argument, width, height)
    if size == (width, height):
        return image
    how = cv2.INTER_AREA if size[0] < width else cv2.INTER_CUBIC
    return cv2.resize(image, size, interpolation=how)


def convert(source, target, job):
    is_jpeg = target.endswith(".jpg")
    result = image = cv2.imread(source, cv2.IMREAD_ANYCOLOR if is_jpeg else cv2.IMREAD_UNCHANGED)
    for step in job["steps"]:
        result = apply(result, *step)
    if result is image:
        shutil.copyfile(source, target)
    else:
        cv2.imwrite(target, result, [cv2.IMWRITE_JPEG_QUALITY, QUALITY] if is_jpeg else [])


if __name__ == "__main__":
    main(convert, lambda: cv2.setNumThreads(1))
