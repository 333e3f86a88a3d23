"""Pictures as data URIs, so that a page needs no other file."""

import base64
import io

from matplotlib.figure import Figure
from PIL.Image import Image


def figure_uri(figure: Figure) -> str:
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=150)
    return _data_uri("image/png", content)


def photo_uri(image: Image) -> str:
    content = io.BytesIO()
    image.save(content, format="jpeg", quality=85)
    return _data_uri("image/jpeg", content)


def _data_uri(media_type: str, content: io.BytesIO) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content.getvalue()).decode('ascii')}"
