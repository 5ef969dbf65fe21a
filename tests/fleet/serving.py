"""Real `sea serve` processes, each with a scratch user."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from unittest.mock import patch

import httpx

from sea.store import open_store
from sea.store.home import Home
from tests.helpers import eventually

SEA = [sys.executable, "-I", "-m", "sea"]


class Machine:
    """A home in *folder*, and the processes that use it. Without *store*, its files are that."""

    def __init__(self, folder, store=None):
        self.folder, self.home = folder, folder / "home"
        self.home.mkdir(parents=True, exist_ok=True)
        kept = {name: value for name, value in os.environ.items() if not name.startswith("SEA_")}
        self.environment = kept | {"HOME": str(folder), "SEA_HOME": str(self.home)}
        if store:
            self.environment["SEA_STORE"] = store

    def open_store(self):
        with patch.dict(os.environ, self.environment, clear=True):
            return open_store(Home(self.home))

    def run(self, *arguments):
        command, where = [*SEA, *arguments, "--json"], {"cwd": self.folder, "env": self.environment}
        done = subprocess.run(command, capture_output=True, text=True, check=False, **where)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    @contextmanager
    def serving(self, *options, cwd=None):
        """Yield the server once it is ready."""
        log = self.folder / "serve.log"
        with (
            log.open("a") as errors,
            subprocess.Popen(
                [*SEA, "serve", "--bind", "127.0.0.1:0", *options],
                cwd=cwd or self.folder,
                env=self.environment,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            ) as process,
        ):
            try:
                url = process.stdout.readline().strip()
                assert url, log.read_text()
                with httpx.Client(base_url=url, timeout=120, trust_env=False) as http:
                    eventually(lambda: http.get("/readyz").is_success, 600)
                    yield Server(process, http)
            finally:
                process.terminate()


class Server:
    def __init__(self, process, http):
        self.process, self.http = process, http

    def client(self, token):
        return Client(self.http, token)


class Client:
    def __init__(self, http, token):
        self._http, self.token = http, token
        self.headers = {"Authorization": f"Bearer {token}"}

    def request(self, method, path, **options):
        return self._http.request(method, path, headers=self.headers, **options)

    def get(self, path):
        return self.request("GET", path)

    def post(self, name, /, **fields):
        return self.request("POST", f"/api/{name}", content=json.dumps(fields))

    def call(self, name, /, **fields):
        answer = self.post(name, **fields)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def gets(self, message, **fields):
        return self.call("turn", message=message, **fields)["activated"]
