"""The hub's real client, against a hub on loopback."""

import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from sea.errors import ModelError
from sea.models import onnx
from sea.models.onnx import DEFAULT_MODEL, OnnxEmbedder, model_folder

MODEL = "maker/model"
FILES = ("onnx/model_quantized.onnx", "tokenizer.json")
OLD, NEW = "a" * 40, "b" * 40


class Handler(BaseHTTPRequestHandler):
    """Each file holds the name of its revision."""

    def do_HEAD(self):
        time.sleep(self.server.delay_s)
        _, _, _, _, asked, file = self.path.split("/", 5)
        revision = self.server.main if asked == "main" else asked
        body = f"{revision} {file}".encode()
        self.send_response(200 if file in self.server.files else 404)
        if file not in self.server.files:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.send_header("X-Repo-Commit", revision)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())
        self.server.main = self.server.next_main or self.server.main

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.main, server.next_main, server.files = OLD, None, {*FILES, "README.md"}
    server.delay_s = 0
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    template = url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "models"))
    yield server
    server.shutdown()
    server.server_close()


def revisions_in(folder):
    return {(folder / file).read_text().split()[0] for file in FILES}


def test_built_in_model_is_fetched_at_the_revision_that_the_gate_was_fitted_to(hub):
    folder = model_folder(DEFAULT_MODEL, FILES, download=True)

    assert revisions_in(folder) == {onnx.PINNED_REVISIONS[DEFAULT_MODEL]}
    assert model_folder(DEFAULT_MODEL, FILES, download=False) == folder


def test_files_are_of_one_revision_though_the_hub_moves_on_between_them(hub):
    hub.next_main = NEW

    assert revisions_in(model_folder(MODEL, FILES, download=True)) == {OLD}


def test_model_is_still_found_after_another_program_has_moved_main(hub):
    folder = model_folder(MODEL, FILES, download=True)
    hub.main = NEW
    model_folder(MODEL, ["README.md"], download=True)

    assert model_folder(MODEL, FILES, download=False) == folder


def test_fetch_that_stopped_halfway_counts_as_none_and_can_be_finished(hub):
    model_folder(MODEL, FILES[:1], download=True)

    with pytest.raises(ModelError, match="not been fetched"):
        model_folder(MODEL, FILES, download=False)
    assert revisions_in(model_folder(MODEL, FILES, download=True)) == {OLD}


def test_slow_mirror_gets_the_time_that_the_hub_s_variable_allows(hub, monkeypatch):
    hub.delay_s = 0.1
    monkeypatch.setattr(onnx, "_REACH_TIMEOUT_S", 0.01)
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 60)

    assert revisions_in(model_folder(MODEL, FILES, download=True)) == {OLD}


def test_older_variable_for_the_cache_is_followed(hub, tmp_path, monkeypatch):
    monkeypatch.delenv("HF_HUB_CACHE")
    monkeypatch.setenv("HUGGINGFACE_HUB_CACHE", str(tmp_path / "older"))
    model_folder(MODEL, FILES, download=True)

    assert model_folder(MODEL, FILES, download=False).is_relative_to(tmp_path / "older")


def test_advice_for_damaged_files_names_their_blobs_too_but_no_folder_of_the_user_s(hub, tmp_path):
    with pytest.raises(ModelError, match=f"Delete {tmp_path}/models/models--maker--model and"):
        OnnxEmbedder(MODEL, download=True).embed("text")
    with pytest.raises(ModelError, match="Replace its files"):
        OnnxEmbedder(str(model_folder(MODEL, FILES, download=False))).embed("text")


def test_failed_fetch_names_its_cause(hub, tmp_path, monkeypatch):
    def fails(model, cause):
        with pytest.raises(ModelError, match=cause):
            model_folder(model, FILES, download=True)

    fails("./models/mine", "absolute path")
    hub.files.remove(FILES[0])
    fails(MODEL, "no public model of that name with onnx/")
    hub.files.add(FILES[0])
    (tmp_path / "a-file").touch()
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "a-file/models"))
    fails(MODEL, "cannot be written")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    fails(MODEL, "HF_HUB_OFFLINE forbids")


def test_route_falls_back_without_retrying_when_the_hub_is_out_of_reach(
    model_server, monkeypatch, tmp_path, write_skill, cli_process
):
    write_skill("rollback", "Roll back a release that broke production.")
    model_server.close()
    monkeypatch.setenv("HF_ENDPOINT", model_server.url)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "no-models"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)

    result = cli_process("route", "roll back the release", "--json")

    assert json.loads(result.stdout)["mode"] == "keyword"
    assert "could not be fetched" in result.stderr
    assert "Retry" not in result.stderr
