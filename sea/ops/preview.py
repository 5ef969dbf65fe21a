"""The end of `sea connect`: a short replay of the user's latest conversations."""

from __future__ import annotations

import logging
import stat
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from sea.engine import Engine
from sea.index.progress import no_progress
from sea.ops.connect import Outcome, as_host_sees, stopped_after
from sea.ops.replay import HostRecord, Moment, Report, Selection, replay
from sea.phrases import shortened

log = logging.getLogger(__name__)

LIMIT_S = 3.0
_SKILLS_SHOWN = 3
_LONGEST_SAMPLE = 200


@dataclass(slots=True)
class Preview:
    record: HostRecord
    transcripts: int = 0  # found, of which the record may have read only the latest
    is_complete: bool = False
    by_keywords: bool = False  # the vectors are still being made
    times: Counter[str] = field(default_factory=Counter)  # that each skill would have come
    samples: dict[str, str] = field(default_factory=dict)

    def note(self, moment: Moment) -> None:
        self.times.update(moment.injected)
        if sample := shortened(moment.message[: 10 * _LONGEST_SAMPLE], _LONGEST_SAMPLE):
            for skill in moment.injected:
                if moment.brought_by[skill] == "message":  # else the message would mislead
                    self.samples.setdefault(skill, sample)

    @property
    def busiest(self) -> list[tuple[str, int, str]]:
        most = self.times.most_common(_SKILLS_SHOWN)
        return [(skill, times, self.samples.get(skill, "")) for skill, times in most]

    def to_dict(self) -> dict[str, object]:
        return self.record.to_dict() | {
            "transcripts_found": self.transcripts,
            "complete": self.is_complete,
            "by_keywords": self.by_keywords,
            "skills": [
                {"skill": skill, "times": times, "sample": sample}
                for skill, times, sample in self.busiest
            ],
        }


def preview(engine: Engine, outcome: Outcome) -> Preview:
    """Replay the newest transcripts for `LIMIT_S`. It stores no message, and raises no error."""
    host, site = outcome.host, outcome.site
    seen, report, found = as_host_sees(engine, host), Report(), Preview(HostRecord(host.name))
    found.by_keywords = outcome.lacks_vectors
    seen.progress = no_progress
    try:
        files = _newest_first(host.transcripts(seen.scope.surroundings))
        found.transcripts = len(files)
        # A model server would be sent old messages unasked, and may be slow.
        if files and seen.settings.embedding.backend in ("onnx", "off"):
            selection = Selection(files, project=seen.scope.project if site.project else None)
            with stopped_after(seen, LIMIT_S):  # also while a project's skills are indexed
                replay(seen, selection, observer=found.note, report=report)
                found.is_complete = True
    except Exception as error:  # the host is connected, whatever its transcripts hold
        log.warning("Your past conversations could not be replayed: %s", error)
    found.record = next(iter(report.hosts), found.record)
    found.is_complete |= not found.transcripts
    return found


def _newest_first(paths: list[Path]) -> list[Path]:
    """Only regular files: reading a pipe would never end."""
    times = {}
    for path in paths:
        with suppress(OSError):
            if stat.S_ISREG((status := path.stat()).st_mode):
                times[path] = status.st_mtime
    return sorted(times, key=times.__getitem__, reverse=True)
