"""An entry, its kinds of work and its file's vector as bytes: sizes, then each array in turn."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sea.index.entry import TRAITS, Entry, Facets, Keywords
from sea.index.keywords import Bag
from sea.models.classifier import Floats
from sea.models.embedder import Vector
from sea.models.kinds import ANY

_HEAD = struct.Struct("<5Id")


def pack(
    keywords: Keywords, kinds: Floats, facets: Facets | None = None, vector: Vector | None = None
) -> bytes:
    words, phrases = keywords.words, keywords.phrases
    facets = facets or Facets(np.empty(0, np.int8), 0, 0, 0)
    vector = np.empty(0, np.float32) if vector is None else vector
    sizes = len(words.terms), len(phrases), len(vector), facets.wanted, facets.unwanted
    arrays: tuple[NDArray[Any], ...] = *words, phrases, np.array(keywords.traits), facets.rows
    arrays += kinds.astype(np.float16), vector
    return b"".join([_HEAD.pack(*sizes, facets.step), *(array.tobytes() for array in arrays)])


def unpack_entry(stamp: bytes, data: bytes) -> Entry:
    words, phrases, width, wanted, unwanted, step = _HEAD.unpack_from(data)
    offset = _HEAD.size

    def take(kind: str, count: int) -> Any:
        nonlocal offset
        array = np.frombuffer(data, kind, count, offset)
        offset += array.nbytes
        return array.copy()  # aligned, and free of the rest

    bag = Bag(take("u4", words), take("f2", words))
    keywords = Keywords(bag, take("u4", phrases), tuple(take("f8", len(TRAITS)).tolist()))
    if not width:
        return Entry(stamp, keywords)
    rows = take("i1", (1 + wanted + unwanted) * width).reshape(-1, width)
    return Entry(stamp, keywords, Facets(rows, step, wanted, unwanted))


def unpack_bag(data: bytes) -> Bag:
    words = _HEAD.unpack_from(data)[0]
    terms = np.frombuffer(data, np.uint32, words, _HEAD.size)
    return Bag(terms, np.frombuffer(data, np.float16, words, _HEAD.size + terms.nbytes))


def unpack_kinds(data: bytes) -> NDArray[np.float16]:
    end = len(data) - 4 * _HEAD.unpack_from(data)[2]
    return np.frombuffer(data, np.float16, ANY + 1, end - 2 * (ANY + 1))


def unpack_vector(data: bytes) -> Vector | None:
    width = _HEAD.unpack_from(data)[2]
    return np.frombuffer(data, np.float32, width, len(data) - 4 * width) if width else None
