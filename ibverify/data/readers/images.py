"""Read a folder that has one subfolder of images for each class."""

import math
import os
import struct
import warnings
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ibverify.data.readers.limits import MOST_PIXELS, require_size
from ibverify.data.readers.request import Request
from ibverify.data.readers.samples import Places, Samples, counted, select, some
from ibverify.errors import InputError

SIDE = 256

# Pillow hands some other formats to outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".pbm"}
_UNREADABLE = {".heic", ".heif", ".avif", ".jxl", ".jp2", ".dng", ".cr2", ".nef", ".arw", ".dcm"}
_WHITE_IS_ZERO = 0
_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, TypeError, IndexError, struct.error)


def read_images(folder: Path, name: str, request: Request) -> Samples:
    """Read the chosen images in gray at one size, and note whatever had to be changed or skipped."""
    request.refuse_table_flags(name, "a folder of images")
    files, strays = _listing(folder)
    if not files:
        raise InputError(
            f"{name} has no subfolder that holds images, and no IDX files. Put each class's images in a subfolder "
            "of its own, or give the path of a file."
        )
    labels = [file.partition("/")[0] for file in files]
    if not request.classes and {label.lower() for label in labels} <= _SPLITS:
        raise InputError(
            f"The subfolders of {name} ({some(sorted(set(labels)))}) look like splits, not classes. Give one of them "
            "as --data, or confirm them with --classes A,B."
        )
    places = Places("{}", np.array(files, dtype=object))
    selection = select(name, np.array(labels), places, request)
    height, width = (request.shape[0], request.shape[-1]) if request.shape else (SIDE, SIDE)
    require_size(name, len(selection.rows), height * width, "Use --limit, or a smaller --shape.")
    x = np.empty((len(selection.rows), height, width))
    changed: dict[str, list[str]] = {}
    for index, file in enumerate(files[row] for row in selection.rows):
        image, changes = _gray(folder / file)
        if image.width * height != image.height * width:
            changes.append("Stretched {}, not square" if height == width else "Stretched {}, of other proportions")
        x[index] = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))
        for change in changes:
            changed.setdefault(change, []).append(file)
    notes = [f"Read as grayscale at {height}x{width}."]
    notes += [f"{change.format(counted(len(own), 'image'))}: {some(own, 2)}." for change, own in changed.items()]
    if strays:
        notes.append(f"Skipped {counted(len(strays), 'stray item')}: {some(strays, 3)}.")
    return Samples(x, selection, places, pixels=True, notes=tuple(notes))


def _listing(folder: Path) -> tuple[list[str], list[str]]:
    """List the images inside subfolders, and then everything else, as sorted relative paths."""
    files: list[str] = []
    strays: list[str] = []
    pending: list[tuple[Path, tuple[str, ...]]] = [(folder, ())]
    while pending:
        parent, above = pending.pop()
        above += (os.path.realpath(parent),)
        for path in parent.iterdir():
            relative = path.relative_to(folder).as_posix()
            if path.name.startswith(".") or path.name in ("__MACOSX", "__pycache__", "@eaDir"):
                strays.append(relative)
            elif path.is_dir():
                if os.path.realpath(path) in above or not any(path.iterdir()):
                    strays.append(f"{relative}/")
                else:
                    pending.append((path, above))
            else:
                (files if parent != folder and _is_image(path) else strays).append(relative)
    return sorted(files, key=_in_class_order), sorted(strays)


def _in_class_order(file: str) -> tuple[float, str]:
    """Sort the folder `2` before the folder `10`."""
    folder = file.partition("/")[0]
    return float(folder) if folder.isdecimal() else math.inf, file


def _is_image(path: Path) -> bool:
    """Recognise an image by its name, so that a damaged one is reported, or else by its content."""
    if path.suffix.lower() in _SUFFIXES | _UNREADABLE:
        return True
    if not path.is_file():
        return False
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS):
            return True
    except Image.DecompressionBombError:
        return True
    except _DAMAGE:
        return False


def _gray(path: Path) -> tuple[Image.Image, list[str]]:
    """Return an image's gray levels as floats from 0 to 255, and patterns for notes on what was changed."""
    if not path.is_file():
        raise InputError(f"{path} is a broken link, or not a regular file. Replace or remove it.")
    too_large = InputError(f"{path} is too large: the limit is {MOST_PIXELS:,} pixels an image. Shrink or remove it.")
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > MOST_PIXELS:
                raise too_large
            changes = ["Took the first frame of {}"] if getattr(image, "is_animated", False) else []
            tags = dict(getattr(image, "tag_v2", {}))
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith(("I", "F")):
                return _deep_gray(path, upright, tags), changes
            if upright.has_transparency_data:
                upright = upright.convert("RGBA")
                if upright.getchannel("A").getextrema() != (255, 255):
                    upright = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright)
                    changes.append("Put white behind {} with transparency")
            return upright.convert("L").convert("F"), changes
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise too_large from None
    except _DAMAGE as error:
        cause = "its format is unknown" if isinstance(error, UnidentifiedImageError) else error
        raise InputError(f"Cannot read the image {path}: {cause}. Save it as PNG or JPEG, or remove it.") from None


def _deep_gray(path: Path, image: Image.Image, tags: dict[int, object]) -> Image.Image:
    """Scale an image of more than 8 bits, which Pillow's own conversion would clip at 255.

    At these depths Pillow does not apply a TIFF's `tags` on its number of bits, or on whether 0 is white.
    """
    deepest = 4095 if tags.get(ExifTags.Base.BitsPerSample) == (12,) else 65535
    values, white = np.asarray(image), 1 if image.mode == "F" else deepest
    if not 0 <= values.min() <= values.max() <= white:
        raise InputError(
            f"{path} holds values from {values.min():g} to {values.max():g}, outside 0 to {white}, so white is "
            "unknown. Save it with 8 or 16 bits, or put the arrays in an .npz file."
        )
    if tags.get(ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO:
        values = white - values
    return Image.fromarray(values.astype(np.float32) * np.float32(255) / np.float32(white))
