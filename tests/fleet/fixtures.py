"""A real PostgreSQL in a scratch folder. Tests that use it carry the marker `postgres`."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

PASSWORD = "hunter2"


def _programs():
    """Debian keeps them off the PATH."""
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    if not any(found):
        raise RuntimeError("Install PostgreSQL: apt-get install postgresql, or from conda-forge.")
    return Path(next(filter(None, found))).resolve().parent


class Cluster:
    """Listens on a port of its own, on this machine alone."""

    def __init__(self, folder, *, fsync):
        self._programs, self._folder, self._data = _programs(), folder, folder / "data"
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses root
        self._numbers = itertools.count()
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self.port = spare.getsockname()[1]
        (folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(folder, self._user)
        options = "--no-sync", "--auth=md5", "--encoding=UTF8", "--locale=C", "--pwfile=password"
        self._run("initdb", "-U", "sea", *options)
        with (self._data / "postgresql.conf").open("a") as settings:
            settings.write(f"port = {self.port}\nunix_socket_directories = ''\n")
            settings.write("listen_addresses = '127.0.0.1'\nmax_connections = 200\n")
            settings.write(f"fsync = {fsync}\n")

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--log=log")

    def stop(self, mode="fast"):
        """The mode "immediate" is a crash."""
        self._run("pg_ctl", "stop", "--wait", f"--mode={mode}")

    @contextmanager
    def stopped(self, mode="fast"):
        self.stop(mode)
        try:
            yield
        finally:
            self.start()

    def process_id(self):
        return int((self._data / "postmaster.pid").read_text().split()[0])

    def url(self, name="postgres"):
        return f"postgresql://sea:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    @contextmanager
    def database(self):
        """Yield the URL of an empty database."""
        name = f"test{next(self._numbers)}"
        query(self.url(), f"CREATE DATABASE {name}")
        try:
            yield self.url(name)
        finally:
            query(self.url(), f"DROP DATABASE {name} WITH (FORCE)")

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", self._data, *arguments]
        done = subprocess.run(
            command, user=self._user, cwd=self._folder, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr


def query(url, sql, *parameters):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql, parameters or None)
        return cursor.fetchall() if cursor.description else []


@contextmanager
def running_cluster(*, fsync=False):
    """Without *fsync* it is quicker, and a crash of PostgreSQL alone still loses nothing."""
    # Not under pytest's own folder, which another user cannot enter.
    with tempfile.TemporaryDirectory(prefix="sea-postgres-") as folder:
        started = Cluster(Path(folder), fsync=fsync)
        started.start()
        try:
            yield started
        finally:
            started.stop("immediate")


@pytest.fixture(scope="session")
def cluster():
    with running_cluster() as started:
        yield started


@pytest.fixture
def database(cluster, user_home, monkeypatch):
    """Set SEA_STORE to an empty database, and return its URL."""
    with cluster.database() as url:
        monkeypatch.setenv("SEA_STORE", url)
        yield url
