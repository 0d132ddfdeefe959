"""Which files can reach a model, and as what. The page and the server both ask here."""

TEXT = "text/plain"
PICTURE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class Unreadable(ValueError):
    """The message says what to do."""


def input_kind(mime: str) -> str:
    """Classes a type as models' abilities are named: text, image, pdf, audio or video."""
    if mime in PICTURE_TYPES:
        return "image"
    if mime == "application/pdf":
        return "pdf"
    family = mime.partition("/")[0]
    return family if family in ("audio", "video") else "text"


def sendable_type(name: str, mime: str, content: bytes) -> str:
    """The type under which a model gets the file whole. Raises `Unreadable` where there is none."""
    is_media = input_kind(mime) != "text"
    if is_media and not mime.startswith(("audio/", "video/")):
        return mime
    if _is_text(content):  # also a .ts file, which systems take for a video
        return TEXT
    if is_media:
        return mime
    raise Unreadable(
        f"“{name}” would not reach the model: it is not UTF-8 text, a PDF, or a PNG, JPEG, GIF or WebP image. "
        "Save it as one of these, or put it in the folder and name it in the prompt."
    )


def _is_text(content: bytes) -> bool:
    try:
        return "\0" not in content.decode()
    except UnicodeDecodeError:
        return False
