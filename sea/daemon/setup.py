"""The daemon's settings and model, which are opened anew when config.toml changes."""

from __future__ import annotations

import logging
import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sea.config import Settings, load_settings
from sea.daemon.libraries import Libraries
from sea.engine import Engine
from sea.errors import ConfigError, ModelError, SeaError
from sea.index.signal import ReloadSignal
from sea.models.embedder import open_embedder
from sea.routing.learning.signals import learn_from_verdicts
from sea.store.home import Home
from sea.text.files import file_stamp

if TYPE_CHECKING:
    from sea.routing.judge.desk import JudgeDesk

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Setup:
    settings: Settings  # as written
    libraries: Libraries
    judge: JudgeDesk | None

    @property
    def observing(self) -> bool:
        return self.settings.routing.inject == "off"

    def close(self, *, wait_s: float = 0) -> None:
        self.libraries.close(wait_s=wait_s)
        if self.judge:
            self.judge.close()


def judging_s(settings: Settings) -> float:
    """Return the time that a message's deadline allows for the judge."""
    judge = settings.judge
    return judge.timeout_s if judge.backend != "off" and judge.when == "before" else 0


class Setups:
    """A broken file leaves the last good settings in force.

    With none, messages go without SEA: the defaults could inject what the user had turned off.
    """

    def __init__(self, home: Home) -> None:
        self.home = home
        self._lock = threading.Lock()
        self._stamp = file_stamp(home.config)
        self._signal = ReloadSignal(home)
        self._generation = self._signal.generation()
        self.problem: str | None = None
        self.latest: Setup | None = None
        self._open()

    @property
    def settings(self) -> Settings:
        return self.latest.settings if self.latest else Settings()

    def current(self) -> Setup:
        self.refresh()
        if self.latest is None:
            raise ConfigError(self.problem)
        return self.latest

    def refresh(self) -> None:
        with self._lock:
            stamp = file_stamp(self.home.config)
            if stamp != self._stamp or self.latest is None:
                self._stamp = stamp
                self._open()

    def look_for_model(self, *, thorough: bool) -> None:
        """Take up a model that was missing, once `sea index` has fetched it."""
        setup, generation = self.latest, self._signal.generation()
        if generation == self._generation and not thorough:
            return
        self._generation = generation
        if setup and setup.libraries.model_problem:
            try:
                found = open_embedder(setup.settings.embedding, download=False)
            except ModelError:
                return
            if found:
                with self._lock:
                    self._open(new_model=True)

    def _open(self, *, new_model: bool = False) -> None:
        former = self.latest
        try:
            settings = load_settings(self.home.config)
            if new_model or not former or settings != former.settings:
                libraries = Libraries(self._sea(settings, former))
                self.latest = Setup(settings, libraries, self._judge(settings))
        except SeaError as error:
            self.problem = str(error)
            log.warning("%s", error)
            return
        self.problem = None
        if former and self.latest and self.latest is not former:
            log.info("Took up new settings.")
            former.close()
            for library in former.libraries.all()[-1:]:
                self.latest.libraries.get(library.sea.scope)

    def _judge(self, settings: Settings) -> JudgeDesk | None:
        if settings.judge.backend == "off":
            return None
        from sea.routing.judge.desk import JudgeDesk

        return JudgeDesk(self.home, settings.judge, on_verdicts=learn_from_verdicts)

    def _sea(self, settings: Settings, former: Setup | None) -> Engine:
        sea = Engine(home=str(self.home))
        sea.parts.download = False
        if settings.routing.inject == "off":  # decide as usual, for the log, and then hold back
            routing = settings.routing.model_copy(update={"inject": "all"})
            settings = settings.model_copy(update={"routing": routing})
        sea.parts.settings = settings
        if former and former.libraries.model and former.settings.embedding == settings.embedding:
            sea.parts.vectors = former.libraries.sea.vectors
        return sea
