"""Whose a skill file is. The answer does not depend on the host that asks, or the way there."""

from __future__ import annotations

import os
from functools import cached_property

from sea.skills.search import Place, Search, lies_in
from sea.skills.walk import Found, Walk, walk_root


class Ownership:
    """The walks of one scan. A root that is not searched is walked only to place a link."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self._walks: dict[tuple[str, bool, bool], Walk] = {}
        self._personal = [place for place in search.known if not place.confined]
        self._trusted = (*search.project_folders, *(place.real for place in self._personal))
        self.looked_at_links = False

    def walk(self, place: Place) -> Walk:
        key = str(place.root.path), place.confined, place.root.commands
        if key not in self._walks:
            self._walks[key] = walk_root(place, self._may_follow if place.confined else None)
        return self._walks[key]

    def owner(self, place: Place, found: Found) -> tuple[Place, str]:
        """Return the root that gives *found* its origin, and the file's path as seen from there.

        That is the known root in which it really lies; else the first of the user's that links
        to it; else the one in which it was found.
        """
        for prefix, holder in self._holders:
            if found.real.startswith(prefix):
                return holder, found.real
        if not found.real.startswith(place.real + os.sep):
            self.looked_at_links = True
            if link := self.links.get(found.real):
                return link
        return place, found.path

    @cached_property
    def links(self) -> dict[str, tuple[Place, str]]:
        """For each file that the user's own roots lead to, the first of them that does."""
        links: dict[str, tuple[Place, str]] = {}
        for place in self._linking:
            for found in self.walk(place).stamps:
                links.setdefault(found.real, (place, found.path))
        return links

    @property
    def _linking(self) -> list[Place]:
        return [place for place in self._personal if place.origin.kind != "plugin"]

    @cached_property
    def _holders(self) -> list[tuple[str, Place]]:
        """The innermost root first; and a folder before a link to it, which may be made later."""
        ranked = sorted(
            self._search.known,
            key=lambda place: (-len(place.real), os.path.islink(place.root.path)),  # noqa: PTH114
        )
        return [(place.real + os.sep, place) for place in ranked]

    @cached_property
    def _linked_folders(self) -> set[str]:
        return {folder for place in self._linking for folder in self.walk(place).folders}

    def _may_follow(self, real: str) -> bool:
        return lies_in(real, self._trusted) or real in self.links or real in self._linked_folders
