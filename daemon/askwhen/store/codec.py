"""Stored bytes: MessagePack, with arrays that describe themselves, and a checksum."""

import zlib
from typing import Any

import msgspec
import numpy as np
import zstandard

from askwhen.store.errors import Damaged


def _from_array(value: object) -> msgspec.msgpack.Ext:
    assert isinstance(value, np.ndarray)
    return msgspec.msgpack.Ext(1, msgspec.msgpack.encode((value.dtype.str, value.shape, value.tobytes())))


def _to_array(code: int, data: memoryview) -> Any:
    dtype, shape, content = msgspec.msgpack.decode(data, type=tuple[str, list[int], memoryview])
    return np.frombuffer(content, dtype).reshape(shape)


_encode = msgspec.msgpack.Encoder(enc_hook=_from_array).encode
_compressor = zstandard.ZstdCompressor(level=-1)


def _checksum(body: bytes | memoryview, place: object) -> bytes:
    return zlib.crc32(body, zlib.crc32(str(place).encode())).to_bytes(4, "little")


def pack(value: object, place: object = "", compress: bool = False) -> bytes:
    """The checksum also covers `place`, the key it is stored under. Arrays of records come back raw: `view` them."""
    body = _compressor.compress(_encode(value)) if compress else _encode(value)
    return _checksum(body, place) + body


def unpack(data: object, place: object = "", shape: Any = Any, compressed: bool = False) -> Any:
    if not isinstance(data, bytes) or _checksum(body := memoryview(data)[4:], place) != data[:4]:
        raise Damaged("a checksum does not match")
    return msgspec.msgpack.decode(zstandard.decompress(body) if compressed else body, type=shape, ext_hook=_to_array)
