"""Images that every provider accepts. One that is refused would stay in the history and fail each request."""

import base64
import io
import re
import warnings

from weebill.core.errors import ToolError
from weebill.core.messages import Image

MAX_SIDE = 2000  # What Anthropic allows once a request holds more than 20 images.
MAX_BYTES = 750_000  # Every image is sent again with every request.
MAX_PIXELS = 100_000_000
MAX_IMAGES = 8  # In one result.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")
_MAGIC = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0|II\*\0|MM\0\*", re.DOTALL)


def is_image(data: bytes) -> bool:
    """By its first bytes, whatever the file is called."""
    return bool(_MAGIC.match(data))


def prepare_all(images: list[Image]) -> tuple[list[Image], list[str]]:
    """Those of a result's images that can be used, and a line for the model about the others."""
    prepared, problems = [], []
    for image in images[:MAX_IMAGES]:
        try:
            prepared.append(prepare(base64.b64decode(image.data))[0])
        except (ToolError, ValueError) as error:
            problems.append(f"(An image was left out. {error})")
    if len(images) > MAX_IMAGES:
        problems.append(f"(Only the first {MAX_IMAGES} of {len(images)} images are shown.)")
    return prepared, problems


def prepare(data: bytes) -> tuple[Image, str]:
    """The image, checked and shrunk, and a few words about it. It blocks. ToolError if it is no good."""
    from PIL import Image as pillow
    from PIL import ImageOps, UnidentifiedImageError

    try:
        with (
            warnings.catch_warnings(action="ignore"),
            pillow.open(io.BytesIO(data), formats=_FORMATS) as opened,
        ):
            kind, (width, height) = opened.format or "", opened.size
            if width * height > MAX_PIXELS:
                raise ValueError(f"{width}x{height} is over the limit of {MAX_PIXELS:,} pixels")
            words = f"{kind} image, {width}x{height}"
            opened.load()
            plain = kind in _FORMATS[:4] and not getattr(opened, "is_animated", False)
            upright = opened.getexif().get(0x0112, 1) == 1
            if plain and upright and max(width, height) <= MAX_SIDE and len(data) <= MAX_BYTES:
                return _block(kind, data), words
            picture: pillow.Image = opened if opened.mode in ("RGB", "RGBA", "L") else opened.convert("RGBA")
            picture.thumbnail((MAX_SIDE, MAX_SIDE))
            picture = ImageOps.exif_transpose(picture)
    except Exception as error:  # Decoders fail in many ways.
        reason = "its format is not known" if isinstance(error, UnidentifiedImageError) else error
        raise ToolError(f"The image cannot be used: {reason}.") from None
    kind = "JPEG" if kind == "JPEG" else "PNG"
    while True:
        picture.save(buffer := io.BytesIO(), kind, quality=85)
        if buffer.tell() <= MAX_BYTES:
            shrunk = f", shown at {picture.width}x{picture.height}" if picture.size != (width, height) else ""
            return _block(kind, buffer.getvalue()), words + shrunk
        if kind == "PNG":
            paper = pillow.new("RGBA", picture.size, "white")
            kind, picture = "JPEG", pillow.alpha_composite(paper, picture.convert("RGBA")).convert("RGB")
        else:
            picture.thumbnail((max(picture.size) * 3 // 4,) * 2)


def _block(kind: str, data: bytes) -> Image:
    return Image(f"image/{kind.lower()}", base64.b64encode(data).decode())
