"""Tier 2: a chat model scores how well a skill fits a message."""

from __future__ import annotations

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import Future, wait
from functools import partial

from sea.config import JudgeSettings
from sea.errors import ModelError
from sea.models.chat import ChatModel, Question, open_chat
from sea.models.deadline import in_background
from sea.models.faults import StallError
from sea.routing.decision import ScoreResult
from sea.routing.judge.prompt import Brief, History, question_about, read_answer

Outcome = ScoreResult | ModelError

CALLS_AT_ONCE = 5
CACHED_ANSWERS = 2048
_GRACE_S = 0.05  # lets a call report its own timeout, and so rest the server, before we give up


class Judge:
    """Thread-safe, and shared by every library of a home.

    Each skill gets a call of its own, side by side with the others. So one skill's text cannot
    sway another's score, a bad answer costs one verdict, and an answer holds for any shortlist.
    """

    def __init__(self, settings: JudgeSettings) -> None:
        self.settings = settings
        self._lock = threading.Lock()
        self._chat: ChatModel | None = None
        # Only in memory: a reason may quote the message.
        self._answers: OrderedDict[bytes, tuple[float, str]] = OrderedDict()

    @property
    def chat(self) -> ChatModel:
        """The model. With none set, this raises a ConfigError that says how to set one."""
        with self._lock:
            self._chat = self._chat or open_chat(self.settings)
            return self._chat

    def require(self) -> None:
        """Raise ConfigError unless a model is set. No server is asked."""
        _ = self.chat

    def assess(
        self, briefs: Sequence[Brief], message: str, history: History = (), *, patient: bool = True
    ) -> list[Outcome]:
        """Return each skill's result, or the error in its place.

        Five skills take `timeout_s` at most. Unless *patient*, a call that fails is not repeated.
        """
        chat = self.chat
        outcomes: list[Outcome] = []
        for start in range(0, len(briefs), CALLS_AT_ONCE):
            asks = [
                partial(self._score, chat, brief, question_about(brief, message, history), patient)
                for brief in briefs[start : start + CALLS_AT_ONCE]
            ]
            calls = [in_background(ask) for ask in asks]
            wait(calls, self.settings.timeout_s + _GRACE_S)
            outcomes += map(self._outcome, calls)
        return outcomes

    def close(self) -> None:
        if self._chat:
            self._chat.close()

    def _score(
        self, chat: ChatModel, brief: Brief, question: Question, patient: bool
    ) -> ScoreResult:
        key = hashlib.sha256(f"{brief.version}{question.text}".encode()).digest()
        known = self._answers.get(key)
        if known is None:
            answer = chat.ask(question, required=("score",), patient=patient)
            known = read_answer(answer, brief, model=chat.name)
        with self._lock:
            self._answers[key] = known
            self._answers.move_to_end(key)
            if len(self._answers) > CACHED_ANSWERS:
                self._answers.popitem(last=False)
        score, reason = known
        return ScoreResult(score, reason, inject=score >= brief.calibration)

    def _outcome(self, call: Future[ScoreResult]) -> Outcome:
        try:
            return call.result(timeout=0)
        except ModelError as error:
            return error
        except TimeoutError:
            return StallError(
                f"The judge did not answer within {self.settings.timeout_s:g} s. "
                "Check its server, or raise [judge] timeout_s."
            )
