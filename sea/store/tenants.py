"""The tokens of `sea serve`, and each tenant's own mutes and lessons."""

from __future__ import annotations

import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from msgspec import field

from sea.errors import NotFoundError, StorageError, UsageError, did_you_mean
from sea.store.lessons import RECENT_FILE
from sea.store.state import StoredMute
from sea.store.store import TOKENS, Store
from sea.store.stored import EPOCH, Moment, Stored, format_object, hash_text, now, parse_object

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,63}")
_Document = TypeVar("_Document", bound=Stored)


class Token(Stored, frozen=True):
    name: str = ""  # its tenant's
    hash: str = ""  # the secret is long and random, so a quick hash is enough
    admin: bool = False
    allow: tuple[str, ...] = ()  # patterns of skills' ids; with none, every skill
    created: Moment = EPOCH


class _Tokens(Stored, frozen=True):
    tokens: tuple[Token, ...] = ()


class TenantState(Stored, frozen=True):
    """Each field is by the skill's key."""

    mutes: dict[str, StoredMute] = field(default_factory=dict)
    examples: dict[str, str] = field(default_factory=dict)  # the lines of an examples.jsonl
    signals: dict[str, str] = field(default_factory=dict)  # the lines of a learned.jsonl


def parse_tokens(data: bytes | None) -> tuple[Token, ...]:
    return _parse(_Tokens, TOKENS, data).tokens


def parse_state(name: str, data: bytes | None) -> TenantState:
    return _parse(TenantState, name, data)


def add_token(store: Store, name: str, *, admin: bool, allow: tuple[str, ...]) -> str:
    """Return the secret, which is not kept. A name that was used before has its data again."""
    if not _NAME.fullmatch(name):
        raise UsageError(
            f'"{name}" cannot name a tenant. Use up to 64 letters, digits and "_.@-", '
            "and begin with a letter or a digit."
        )
    if admin and allow:
        raise UsageError("An admin token acts for all, so --allow cannot limit it. Leave one out.")
    if not all(map(str.strip, allow)):
        raise UsageError('--allow is empty. Give a skill\'s id, or a pattern such as "aws-*".')
    secret = f"sea_{secrets.token_urlsafe(32)}"
    token = Token(name=name, hash=hash_text(secret), admin=admin, allow=allow, created=now())
    known = store.tenants.names()

    def add(held: _Tokens) -> _Tokens:
        if any(each.name == name for each in held.tokens):
            raise UsageError(f"{name} has a token. To replace it, first: sea token revoke {name}")
        for other in (*known, *(each.name for each in held.tokens)):
            if other != name and other.casefold() == name.casefold():  # so do some file systems
                raise UsageError(f'"{name}" differs from "{other}" only in case. Choose another.')
        return held.but(tokens=(*held.tokens, token))

    _update(store, _Tokens, TOKENS, add)
    update_state(store, name, lambda state: state)  # an export finds a tenant by its document
    return secret


def revoke_token(store: Store, name: str) -> None:
    def remove(held: _Tokens) -> _Tokens:
        names = [each.name for each in held.tokens]
        if name not in names:
            hint = did_you_mean(name, names) or " See them with: sea token list"
            raise NotFoundError(f'No token is called "{name}".{hint}')
        return held.but(tokens=tuple(each for each in held.tokens if each.name != name))

    _update(store, _Tokens, TOKENS, remove)


def update_state(store: Store, name: str, change: Callable[[TenantState], TenantState]) -> None:
    _update(store, TenantState, name, change)


def scope_key(name: str) -> str:
    """Return what stands for a tenant where a project's key would. No project's has a colon."""
    return f"tenant:{name}"


@dataclass(frozen=True, slots=True)
class TenantDocuments:
    """A tenant's signals and last activation for one skill, in place of the skill's own.

    The last activation changes often and is soon useless, so it is kept as a conversation is.
    """

    store: Store
    tenant: str
    key: str

    def where(self, document: str = "") -> str:
        return f"What {self.tenant} has learned for {self.key}"

    def read(self, document: str) -> bytes | None:
        if document == RECENT_FILE:
            text = self.store.conversations.load(scope_key(self.tenant), self.key)
        else:
            state = parse_state(self.tenant, self.store.tenants.read(self.tenant))
            text = state.signals.get(self.key)
        return text.encode() if text else None

    def update(self, document: str, change: Callable[[bytes | None], bytes | None]) -> None:
        def changed(text: str = "") -> str:
            return (change(text.encode()) or b"").decode()

        def with_signals(state: TenantState) -> TenantState:
            signals = state.signals | {self.key: changed(state.signals.get(self.key, ""))}
            return state.but(signals=signals)

        if document == RECENT_FILE:
            self.store.conversations.save(scope_key(self.tenant), self.key, changed())
        else:
            update_state(self.store, self.tenant, with_signals)


def _update(
    store: Store, kind: type[_Document], name: str, change: Callable[[_Document], _Document]
) -> None:
    store.tenants.update(
        name, lambda data: format_object(change(_parse(kind, name, data)).to_dict())
    )


def _parse(kind: type[_Document], name: str, data: bytes | None) -> _Document:
    """A damaged one is refused whole: what was left out might be an `allow` or a mute."""
    try:
        return kind.parse(parse_object(data or b"{}"))
    except ValueError as error:
        raise StorageError(
            f"The store's tenants/{name}.json does not parse ({error}). Correct it, or restore it."
        ) from None
