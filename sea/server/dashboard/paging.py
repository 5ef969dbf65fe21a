"""One page of a long list."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Paged(Generic[T]):
    items: Sequence[T]
    page: int  # from 1
    pages: int
    total: int


def page_of(items: Sequence[T], page: int, size: int) -> Paged[T]:
    """A page past the end is the last one, since the list may have shrunk under a link."""
    pages = max(-(-len(items) // size), 1)
    page = min(page, pages)
    return Paged(items[(page - 1) * size : page * size], page, pages, len(items))
