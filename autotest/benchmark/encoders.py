"""Runs the encoder kernels on blocks of bytes, through resident_encode."""

import io
import struct
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

FORMATS = {"DEFLATE": 1, "LZW": 2, "ZSTD": 3}


@dataclass
class Request:
    codec: str
    blocks: Sequence[bytes]  # of one size
    row_bytes: int = 512
    pixel_bytes: int = 1
    run_distance: int = 1
    timed_launches: int = 0


@dataclass
class Answer:
    seconds: float
    doubts: list[float]
    streams: list[bytes]


def packed(request: Request) -> bytes:
    shape = (len(request.blocks), len(request.blocks[0]), request.row_bytes, request.pixel_bytes)
    numbers = (FORMATS[request.codec], *shape, request.run_distance, request.timed_launches)
    return b"".join([struct.pack("7i", *numbers), *request.blocks])


def encode(build: Path, libgdal: Path, back_end: str, requests: Sequence[Request]) -> list[Answer]:
    finished = subprocess.run(
        [build / "autotest/resident_encode", libgdal, back_end],
        input=b"".join(map(packed, requests)),
        stdout=subprocess.PIPE,
        check=True,
    )
    output = io.BytesIO(finished.stdout)
    answers = []
    for request in requests:
        answers.append(Answer(struct.unpack("d", output.read(8))[0], [], []))
        for _ in request.blocks:
            doubt, size = struct.unpack("dN", output.read(16))
            answers[-1].doubts.append(doubt)
            answers[-1].streams.append(output.read(size))
    return answers
