"""One line of `gdal-cuda check`."""

from dataclasses import dataclass

WORKS, BROKEN, NO_GPU = 0, 1, 3


@dataclass
class Finding:
    topic: str
    detail: str
    status: int = WORKS
    advice: str = ""  # with WORKS, it makes the finding a warning
