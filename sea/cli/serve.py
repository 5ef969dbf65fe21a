"""`sea serve` and `sea token`."""

from __future__ import annotations

import os

import click

from sea.cli.common import json_option, print_json, print_table, say, with_sea
from sea.cli.narrowing import misleading
from sea.cli.options import given_options, shared_options
from sea.engine import Engine
from sea.errors import UsageError
from sea.index.progress import no_progress
from sea.ops.wording import local_time
from sea.store.store import TOKENS
from sea.store.tenants import add_token, parse_tokens, revoke_token


@click.command()
@click.option(
    "--bind",
    default="127.0.0.1:7322",
    show_default=True,
    metavar="HOST:PORT",
    help="Port 0 takes any free one.",
)
@with_sea
def serve(sea: Engine, bind: str) -> None:
    """Answer gateways over HTTP, until SIGTERM or Ctrl-C. Calls need a token: see `sea token`.

    It serves no project's skills or notes, wherever it is started. Name such skills with --skills.
    """
    from sea.server.http import listen
    from sea.server.launch import start_logging
    from sea.server.serve import FleetServer

    if "project" in given_options():
        raise UsageError("A server has no project. Name the folders of skills with --skills.")
    host, _, port = bind.rpartition(":")
    if not (host and port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 65536):
        raise UsageError(f'"{bind}" is not HOST:PORT. Write it like 0.0.0.0:7322 or [::1]:7322.')
    listener = listen(int(port), "Give another with --bind.", host.strip("[]"))
    start_logging()
    around = sea.scope.surroundings.but(cwd=sea.scope.surroundings.user_home)
    sea.scope, sea.progress = sea.scope.but(surroundings=around, project=None), no_progress
    server = FleetServer(sea)
    say(f"http://{host}:{listener.getsockname()[1]}")
    server.serve(listener)
    os._exit(0)  # all is recorded; a thread stuck on a model must not keep the process


@click.group()
@shared_options
def token() -> None:
    """Manage the bearer tokens of `sea serve`. Each names a tenant."""


@token.command()
@click.argument("name")
@click.option("--admin", is_flag=True, help="Its mutes, lessons and notes hold for every tenant.")
@click.option(
    "--allow",
    multiple=True,
    metavar="PATTERN",
    help='Give it only the skills whose ids match, such as "aws-*". Can be repeated.',
)
@json_option
@with_sea
def add(sea: Engine, name: str, *, admin: bool, allow: tuple[str, ...], as_json: bool) -> None:
    """Print a new token for the tenant NAME, once. Only its hash is kept."""
    _refuse_shared_options()
    secret = add_token(sea.store, name, admin=admin, allow=allow)
    if as_json:
        print_json({"name": name, "token": secret})
    else:
        say(secret)
        say(f"That is the token of {name}. Keep it: it cannot be shown again.", "dim", stderr=True)


@token.command("list")
@json_option
@with_sea
def list_tokens(sea: Engine, as_json: bool) -> None:
    """List the tokens, without their secrets."""
    tokens = parse_tokens(sea.store.tenants.read(TOKENS))
    if as_json:
        print_json({"tokens": [e.to_dict("name", "admin", "allow", "created") for e in tokens]})
    elif tokens:
        rows = [
            (
                e.name,
                "admin" if e.admin else "tenant",
                " ".join(e.allow) or "all",
                local_time(e.created),
            )
            for e in tokens
        ]
        print_table(("Name", "Role", "Skills", "Created"), rows)
    else:
        say("There is no token. Make one with: sea token add NAME")


@token.command()
@click.argument("name")
@json_option
@with_sea
def revoke(sea: Engine, name: str, as_json: bool) -> None:
    """Revoke NAME's token on every server. The tenant's data stays, for a new token."""
    _refuse_shared_options()
    revoke_token(sea.store, name)
    if as_json:
        print_json({"name": name, "revoked": True})
    else:
        say(f"Revoked the token of {name}.")


def _refuse_shared_options() -> None:
    for option in sorted(given_options().keys() - {"home"}):
        raise misleading(option, "a token is good for every server. --allow limits its skills")
