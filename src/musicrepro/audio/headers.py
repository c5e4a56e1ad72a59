"""The lengths that audio files declare. FFmpeg decodes a truncated WAV, AIFF, MP3 or Ogg without an error."""

import io
import re
from typing import BinaryIO, Literal

BYTE_ORDERS: dict[bytes, Literal["little", "big"]] = {b"RIFF": "little", b"RIFX": "big", b"FORM": "big"}
#: An encoder that writes to a pipe declares a size of 0, or of at least this.
PLACEHOLDER_SIZE = 0x7F000000
MAX_OGG_PAGE_BYTES = 65_307
OGG_HEADER_BYTES = 27
ID3_HEADER_BYTES = 10
XING_SEARCH_BYTES = 64


def is_truncated(file: BinaryIO) -> bool:
    """Return whether a WAV or AIFF file is shorter than declared, or an Ogg file ends inside a page."""
    size = file.seek(0, io.SEEK_END)
    signature = _read_at(file, 0, 4)
    if byte_order := BYTE_ORDERS.get(signature):
        # The size of the outer chunk is wrong in many intact files, so find the chunk of samples.
        offset = 12
        while any(chunk_header := _read_at(file, offset, 8)):
            chunk_size = int.from_bytes(chunk_header[4:], byte_order)
            offset += 8 + chunk_size
            if chunk_header.startswith((b"data", b"SSND")):
                return chunk_size < PLACEHOLDER_SIZE and offset > size + 1
            offset += chunk_size % 2
    elif signature == b"OggS":
        tail = _read_at(file, max(0, size - MAX_OGG_PAGE_BYTES), MAX_OGG_PAGE_BYTES)
        page = tail[tail.rfind(b"OggS") :]
        if len(page) < OGG_HEADER_BYTES:
            return True
        payload_offset = OGG_HEADER_BYTES + page[OGG_HEADER_BYTES - 1]
        return len(page) < payload_offset + sum(page[OGG_HEADER_BYTES:payload_offset])
    return False


def read_xing_frame_count(file: BinaryIO) -> int:
    """Return the frame count in an MP3's Xing or Info header, or 0 if it has none."""
    header = _read_at(file, 0, ID3_HEADER_BYTES)
    offset = 0
    if header.startswith(b"ID3"):  # Its size is stored in the low 7 bits of 4 bytes.
        offset = ID3_HEADER_BYTES + sum(byte << 7 * index for index, byte in enumerate(reversed(header[6:])))
    match = re.search(rb"(?s)(?:Xing|Info)\0\0\0(.)(.{4})", _read_at(file, offset, XING_SEARCH_BYTES))
    return int.from_bytes(match[2]) if match and match[1][0] & 1 else 0


def repair_piped_aiff(file: BinaryIO) -> BinaryIO:
    """Return ``file``, or a repaired copy of an AIFF whose chunks have size 0, which FFmpeg rejects."""
    if _read_at(file, 0, 8) != b"FORM\0\0\0\0":
        return file
    size = PLACEHOLDER_SIZE.to_bytes(4)
    return io.BytesIO(b"FORM" + size + _read_at(file, 8, -1).replace(b"SSND\0\0\0\0", b"SSND" + size, 1))


def _read_at(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)
