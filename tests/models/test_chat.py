import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from types import SimpleNamespace

import pytest

from sea.config import JudgeSettings
from sea.errors import ConfigError, ModelError
from sea.models import server
from sea.models.chat import Question, open_chat
from sea.models.endpoint import Endpoint
from tests.servers.mock import CutOff, MockServer, Raw

SECRET = "my salary at Initech is too low"
QUESTION = Question("Score it.", {"message": SECRET}, {"type": "object"})
KEY = "sk-live-0123456789abcdef"


@pytest.fixture
def clock(monkeypatch):
    """Pauses take no time, and the test can move the servers' clock on."""
    clock = SimpleNamespace(ahead=0, pauses=[])
    faked = SimpleNamespace(
        monotonic=lambda: time.monotonic() + clock.ahead, sleep=clock.pauses.append
    )
    monkeypatch.setattr(server, "time", faked)
    return clock


@pytest.fixture
def connect(model_server, clock):
    def connect(backend="openai", **settings):
        url = model_server.url_for(backend)
        chat = open_chat(JudgeSettings(backend=backend, url=url, model="mock", **settings))
        return lambda **options: chat.ask(QUESTION, required=("score",), **options)

    return connect


@pytest.mark.parametrize(
    "written",
    [
        '{"score": 0.8}',
        'Here you are:\n```json\n{"score": 0.8}\n```\nAnything else?',
        'Take {a, b} and {"note": 1}. So {"reason": "a } and\na break", "score": 0.8}.',
        '<think>Perhaps {"score": 0.1}?</think>\n{"score": 0.8}',
        'Perhaps {"score": 0.1}?</think>{"score": 0.8}',
        '{"reason": "It asks about </think> tags.", "score": 0.8}',
        '{"verdict": {"score": 0.8}}',
    ],
)
def test_json_is_found_in_fences_prose_and_after_thoughts(connect, model_server, backend, written):
    model_server.answer = written
    assert connect(backend)()["score"] == 0.8


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        ("", "answered nothing"),
        ("It fits well.", "no JSON object"),
        ('{"reason": "It fits", "score": 0.', "no JSON object"),
        pytest.param('{"a":' * 5000, "no JSON object", id="deep"),
        ('<think>Perhaps {"score": 0.1}', "never answered"),
        (CutOff('Perhaps {"score": 0.1}, but'), "ran out of tokens"),
        (Raw(body="<html>Welcome</html>"), "not a model's answer"),
        (Raw(body=[]), "not a model's answer"),
        (Raw(body={"choices": []}), "not a model's answer"),
        (Raw(body=" " * 5_000_000), "not a model's answer"),
        (Raw(401, {"error": "unauthorized"}), "api_key_env"),
        (Raw(404, {"error": "model not found"}), 'model not found.*has the model "mock"'),
        (Raw(500, ["odd"]), "HTTP 500"),
    ],
)
def test_unusable_answer_is_an_error_that_says_why(connect, model_server, backend, answer, fault):
    model_server.answer = answer
    with pytest.raises(ModelError, match=fault):
        connect(backend)()


def test_each_protocol_asks_for_structured_output(connect, model_server):
    connect("ollama")(), connect("openai")()
    ollama, openai = (request.body for request in model_server.requests)
    assert (ollama["format"], ollama["stream"], ollama["think"]) == (QUESTION.schema, False, False)
    assert openai["response_format"]["json_schema"]["schema"] == QUESTION.schema


@pytest.mark.parametrize(
    ("option", "said"), [("response_format", "bad request"), ("max_tokens", "no max_tokens here")]
)
def test_refused_option_is_left_out_from_then_on(connect, model_server, option, said):
    model_server.answer = lambda asked: Raw(400, said) if option in asked.body else {"score": 1}
    ask = connect()
    assert ask() == ask() == {"score": 1}
    assert [option in request.body for request in model_server.requests] == [True, False, False]


def test_reasoning_model_that_refuses_two_options_keeps_its_schema(connect, model_server):
    def answer(asked):
        for name in asked.body.keys() & {"max_tokens", "temperature"}:
            return Raw(400, {"error": {"message": "Not supported by this model.", "param": name}})
        return {"score": 1}

    model_server.answer = answer

    assert connect()() == {"score": 1}
    assert model_server.requests[-1].body.keys() == {"model", "messages", "response_format"}


def test_token_limit_that_a_small_window_cannot_hold_is_left_out(connect, model_server):
    said = "'max_tokens' is too large: 2048. This model's maximum context length is 2048 tokens."
    model_server.script(Raw(400, {"error": {"message": said}}))

    assert connect()()["score"] == 0.9
    assert "max_tokens" not in model_server.requests[-1].body


def test_ollama_model_that_is_mute_without_thought_is_left_to_think(connect, model_server):
    model_server.answer = lambda asked: "" if "think" in asked.body else {"score": 1}
    ask = connect("ollama")

    assert ask() == ask() == {"score": 1}
    assert ["think" in request.body for request in model_server.requests] == [True, False, False]


@pytest.mark.parametrize(
    "body", [[{"error": {"message": "No such thing."}}], {"detail": [{"msg": "No such thing."}]}]
)
def test_error_inside_a_list_is_quoted(connect, model_server, body):
    model_server.answer = Raw(404, body)
    with pytest.raises(ModelError, match="No such thing"):
        connect()()


def test_password_in_the_address_is_sent(model_server, backend):
    url = model_server.url_for(backend).replace("//", "//me:pw@")
    open_chat(JudgeSettings(backend=backend, url=url, model="mock")).ask(QUESTION)

    assert model_server.requests[0].headers["authorization"] == "Basic bWU6cHc="


@pytest.mark.parametrize(
    ("name", "value"), [("ALL_PROXY", "socks://me:pw@127.0.0.1:1"), ("SSL_CERT_FILE", "/gone.pem")]
)
def test_variable_that_httpx_cannot_use_is_named(backend, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(ConfigError, match=name) as raised:
        open_chat(JudgeSettings(backend=backend, url="https://box.invalid"))
    assert value not in str(raised.value)


def minimax(code, words):
    return {"choices": None, "base_resp": {"status_code": code, "status_msg": words}}


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (minimax(1004, "login fail"), "login fail.*api_key_env"),
        (minimax(2049, "invalid api key"), "invalid api key.*api_key_env"),
        (minimax(2056, "usage limit exceeded"), "usage limit exceeded.*plan"),
        (minimax(9999, "subscription has ended"), "has ended.*plan"),
        ({"success": False, "message": "token expired"}, "token expired.*api_key_env"),
        ({"error": "Your trial has ended"}, "has ended.*plan"),
        ({"error": {"code": 402, "message": "Top up"}}, "Top up.*plan"),
        ({"error": {"code": "invalid_api_key", "message": "Wrong"}}, "Wrong.*api_key_env"),
        ({"error": {"type": "insufficient_quota", "code": None}}, "insufficient_quota.*plan"),
        ({"error": {"code": 429, "message": "Insufficient balance"}}, "Insufficient.*balance"),
        ({"error": {"code": 500, "message": "API key expired"}}, "expired.*api_key_env"),
        ({"type": "error", "error": {"type": "authentication_error"}}, "authentication_error"),
        ([{"error": {"code": 403, "message": "Not for you"}}], "Not for you.*api_key_env"),
        ({"choices": [{"error": {"code": 402, "message": "Top up"}}]}, "Top up.*plan"),
        ({"code": 401, "msg": "Sign in", "success": False}, "Sign in.*api_key_env"),
        ({"code": 1113, "message": "余额不足", "data": None}, "余额不足.*plan"),
        ({"success": False, "errors": [{"message": "Authentication error"}]}, "Authentication"),
        ({"error": True, "message": "Unauthorized"}, "Unauthorized.*api_key_env"),
        ({"error": "model 'mock' not found"}, "not found.*ollama pull"),
    ],
)
def test_permanent_error_inside_http_200_is_named_and_not_retried(
    connect, model_server, backend, body, named
):
    model_server.answer = Raw(body=body)

    with pytest.raises(ModelError, match=f"inside HTTP 200.*{named}"):
        connect(backend)()

    assert len(model_server.requests) == 1


@pytest.mark.parametrize(
    "body",
    [
        minimax(1002, "rate limit"),
        minimax(1000, "unknown error"),
        {"error": {"code": 503, "message": "No provider is up"}},
        {"error": {"message": "Rate limit reached for this API key"}},
        {"error": {"message": "Quota exceeded for requests per minute"}},
        {"error": "runner process has terminated"},
    ],
)
def test_passing_error_inside_http_200_is_retried(connect, model_server, backend, body):
    model_server.script(Raw(body=body), {"score": 1})
    assert connect(backend)() == {"score": 1}


def test_answer_beside_a_report_of_success_is_read(connect, model_server):
    answer = {"choices": [{"message": {"content": '{"score": 1}'}}], "msg": "ok", "error": None}
    model_server.answer = Raw(body=minimax(0, "") | answer)
    assert connect()() == {"score": 1}


def test_spent_plan_is_not_retried_as_a_rate_limit(connect, model_server):
    model_server.answer = Raw(429, {"error": {"message": "Spent", "code": "insufficient_quota"}})
    with pytest.raises(ModelError, match="Spent"):
        connect()()
    assert len(model_server.requests) == 1


def test_passing_fault_is_retried_but_not_for_a_hook(connect, model_server, backend):
    model_server.script(Raw(503), {"score": 1}, Raw(503), {"score": 1})
    assert connect(backend)() == {"score": 1}
    with pytest.raises(ModelError, match="503"):
        connect(backend)(retry=False)


def test_dead_server_is_left_alone_for_longer_each_time(connect, model_server, backend, clock):
    model_server.answer = Raw(500)
    ask, asked = connect(backend), []
    for clock.ahead in (0, 1, 6, 12, 30):
        with pytest.raises(ModelError, match="500"):
            ask()
        asked.append(len(model_server.requests))
    assert asked == [3, 3, 6, 6, 9]

    model_server.answer, clock.ahead = {"score": 1}, 100
    assert ask() == {"score": 1}


def test_short_retry_after_is_waited_out(connect, model_server, backend, clock):
    model_server.script(Raw(429, headers={"Retry-After": "2"}))
    assert connect(backend)()["score"] == 0.9
    assert clock.pauses == [2]


@pytest.mark.parametrize("as_date", [False, True])
def test_long_retry_after_is_remembered(connect, model_server, backend, clock, as_date):
    date = format_datetime(datetime.now(UTC) + timedelta(seconds=120), usegmt=True)
    model_server.script(Raw(429, headers={"Retry-After": date if as_date else "120"}))
    ask = connect(backend)
    for clock.ahead in (0, 100):
        with pytest.raises(ModelError, match="429"):
            ask()
    assert (len(model_server.requests), clock.pauses) == (1, [])

    clock.ahead = 121
    assert ask()["score"] == 0.9


@pytest.mark.parametrize("dripping", [False, True])
def test_stall_ends_at_the_timeout(connect, model_server, backend, dripping):
    model_server.answer = Raw(body=" " * 9999, drip_s=0.03) if dripping else model_server.stall
    with pytest.raises(ModelError, match=r"within 0\.2 s"):
        connect(backend, timeout_s=0.2)()


def test_refused_connection_names_the_address(connect, model_server, backend):
    model_server.close()
    with pytest.raises(ModelError, match=f"Cannot reach {model_server.url}"):
        connect(backend)()


def test_only_the_named_key_is_sent(connect, model_server, backend, monkeypatch):
    monkeypatch.setenv("OLLAMA_API_KEY", "not named")
    monkeypatch.setenv("JUDGE_KEY", f"{KEY}\n")
    connect(backend, api_key_env="JUDGE_KEY")(), connect(backend)()
    sent = [request.headers.get("authorization") for request in model_server.requests]
    assert sent == [f"Bearer {KEY}", None]


def test_missing_key_is_reported_and_nothing_is_sent(connect, model_server, backend):
    with pytest.raises(ModelError, match="is not set"):
        connect(backend, api_key_env="NO_SUCH_JUDGE_KEY")()
    assert not model_server.requests


@pytest.mark.parametrize("said", [f"Bad key {KEY}", "Bad key sk-liv***cdef", f"Bad: {SECRET}"])
def test_errors_quote_neither_key_nor_message(connect, model_server, backend, monkeypatch, said):
    monkeypatch.setenv("JUDGE_KEY", KEY)
    model_server.answer = Raw(401, {"error": {"message": said}})
    with pytest.raises(ModelError, match="JUDGE_KEY") as raised:
        connect(backend, api_key_env="JUDGE_KEY")()
    assert not any(part in repr(raised.value) for part in ("sk-", "cdef", "Initech"))


def test_message_follows_no_redirect_and_no_proxy(connect, model_server, backend, monkeypatch):
    elsewhere = MockServer()
    monkeypatch.setenv("HTTP_PROXY", elsewhere.url)
    model_server.answer = Raw(307, headers={"Location": elsewhere.url})
    with pytest.raises(ModelError, match="redirect"):
        connect(backend)()
    elsewhere.close()
    assert not elsewhere.requests


@pytest.mark.parametrize(
    ("protocol", "written", "address"),
    [
        ("openai", "box:8081", "http://box:8081/v1"),
        ("openai", "https://me:pw@box/v1/chat/completions?key=k", "https://box/v1"),
        ("ollama", "box", "http://box:11434"),
        ("ollama", "https://box", "https://box"),
        ("ollama", "http://box:11434/v1/", "http://box:11434"),
        ("ollama", "http://box:11434/api/chat", "http://box:11434"),
    ],
)
def test_address_is_read_as_people_write_it(protocol, written, address):
    assert Endpoint.of(JudgeSettings(backend=protocol, url=written), "m").address == address


@pytest.mark.parametrize(
    "wrong", [{"url": "ftp://box"}, {"url": "box:port"}, {"url": "http://["}, {"api_key_env": KEY}]
)
def test_unusable_setting_is_named_and_not_quoted(wrong):
    [(name, value)] = wrong.items()
    with pytest.raises(ConfigError, match=name) as raised:
        Endpoint.of(JudgeSettings(backend="openai", **wrong), "m")
    assert value not in str(raised.value)
