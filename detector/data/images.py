"""Image files: a quick look at their headers, and decoding to upright 8-bit RGB."""

import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple, Protocol

import numpy as np
from jaxtyping import Shaped, UInt8
from PIL import ExifTags, Image

from detector.data.files import list_files
from detector.data.limits import MAX_PIXELS
from detector.errors import DataError

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif", ".ppm", ".pgm"}
)
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM")
_END_MARKS = {"JPEG": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82"}
_TAIL_BYTES = 4096
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class ImageFile(Protocol):
    """Where an encoded image lies: a path, or a record within a larger file."""

    def open(self, mode: Literal["rb"], /) -> IO[bytes]: ...


class Header(NamedTuple):
    size: tuple[int, int]  # (height, width) as stored
    orientation: int  # EXIF's; 1 is upright
    mode: str
    signature: int  # of the content: the file's length and a checksum

    @property
    def upright_size(self) -> tuple[int, int]:
        return self.size[::-1] if self.orientation >= 5 else self.size


def find_images(folder: str | os.PathLike[str]) -> list[Path]:
    """The images under a folder, sorted, without hidden and system files."""
    return [path for path in list_files(Path(folder)) if path.suffix.lower() in IMAGE_SUFFIXES]


def read_image(image: str | os.PathLike[str] | Image.Image | Any) -> Image.Image:
    """A path, a PIL image or an array ([H, W] or [H, W, C]) as an upright RGB image."""
    if isinstance(image, str | os.PathLike):
        return decode(Path(image))
    if isinstance(image, Image.Image):
        with _explained(getattr(image, "filename", "") or "The image"):
            return _turned(_to_rgb(image), _orientation(image))
    return _from_array(np.asarray(image))


def decode(file: ImageFile, orientation: int | None = None) -> Image.Image:
    """The file's pixels as RGB, turned by `orientation`, or by the file's own tag."""
    with _explained(file), file.open("rb") as stream:
        image = _open(stream)
        orientation = orientation or _orientation(image)
        return _turned(_to_rgb(image), orientation)


def read_header(file: ImageFile) -> Header:
    """Also proves the file whole. A JPEG or PNG that ends as it should is not decoded for that."""
    with _explained(file), file.open("rb") as stream:
        length = stream.seek(0, os.SEEK_END)
        stream.seek(max(0, length - _TAIL_BYTES))
        sample = stream.read()
        stream.seek(0)
        image = _open(stream)
        orientation = _orientation(image)
        end_mark = _END_MARKS.get(image.format or "")
        if end_mark is None or not sample.endswith(end_mark):
            sample = image.tobytes()
        return Header((image.height, image.width), orientation, image.mode, length << 32 | zlib.crc32(sample))


def _open(stream: IO[bytes]) -> Image.Image:
    image = Image.open(stream, formats=_FORMATS)
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    return image


@contextmanager
def _explained(file: object) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise DataError(f"{file}: there is no such image. Check the path.") from None
    except Image.DecompressionBombError:
        raise DataError(f"{file}: over the limit of {MAX_PIXELS:,} pixels an image. Cut it into tiles.") from None
    except Image.UnidentifiedImageError:
        raise DataError(f"{file}: not an image in a known format. Save it as JPEG or PNG, or remove it.") from None
    except (OSError, ValueError, SyntaxError, EOFError, struct.error) as error:  # Pillow's decoders raise all these
        raise DataError(f"{file}: the image cannot be read ({error}). Copy it again, or remove it.") from None


def _orientation(image: Image.Image) -> int:
    if image.format == "TIFF":  # Pillow turns these itself
        return 1
    try:
        # The base method, because PNG's own decodes the whole image in search of a tag.
        tag = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    except SyntaxError, struct.error:  # viewers show an image with damaged EXIF as it is stored
        return 1
    return int(tag) if tag in _TURNS else 1


def _turned(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # convert() would clip these to white
        image = Image.fromarray(_to_eight_bits(np.asarray(image)))
    elif image.mode == "P":  # Pillow warns of a palette's transparency otherwise
        image = image.convert("RGBA")
    rgb = image.convert("RGB")
    # With its tags gone, the result is not turned a second time when it is read again.
    rgb.info = {}
    return rgb


def _to_eight_bits(pixels: Shaped[np.ndarray, "*shape"]) -> UInt8[np.ndarray, "*shape"]:
    """Scales by the smallest usual range that holds the values: sensors write 10 to 14 bits into 16-bit files."""
    ranges = [255, 1023, 4095, 16383, 65535]
    if pixels.dtype.kind in "fb":
        ranges.insert(0, 1)
    values = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
    values -= values.min(initial=0)
    peak = values.max()
    white = next((top for top in ranges if peak <= top * 1.001), peak)
    return np.rint(np.minimum(values * (255 / white), 255)).astype(np.uint8)


def _from_array(pixels: np.ndarray) -> Image.Image:
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    if pixels.ndim not in (2, 3) or channels not in (1, 3, 4) or not pixels.size or pixels.dtype.kind not in "biuf":
        raise DataError(
            f"An array of shape {pixels.shape} and type {pixels.dtype} is not an image. "
            "Give a path, a PIL image, or numbers of shape [height, width] or [height, width, 1, 3 or 4]."
        )
    if pixels.dtype != np.uint8:
        pixels = _to_eight_bits(pixels)
    return Image.fromarray(pixels.reshape(pixels.shape[:2]) if channels == 1 else pixels).convert("RGB")
