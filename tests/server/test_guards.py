"""Who may use the server, how much, and what happens when clients or the server go away."""

import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from support.command import TIMEOUT, environment, error_of, read_until
from support.fixtures import hub_checkpoint
from support.server import asking, serving

CHAT = "/v1/chat/completions"
# No end token, and so minutes of work.
ENDLESS = asking(logit_bias={2: -100})


@pytest.mark.parametrize(
    ("flags", "variables"), [(["--api-key", "k3y"], {}), ([], {"TOKENMILL_API_KEY": "k3y"})]
)
def test_a_key_guards_all_but_the_page_and_health(scripted, flags, variables):
    with serving(scripted, *flags, **variables) as server:
        assert server.client("k3y").chat.completions.create(**asking()).choices
        for key in ("k3", "k3yk3y", "wrong"):
            with pytest.raises(openai.AuthenticationError):
                server.client(key).chat.completions.create(**asking())
        paths = ["/", "/health", "/metrics", "/v1/models"]
        assert [server.send(path).status for path in paths] == [200, 200, 401, 401]


def test_other_sites_are_kept_out_unless_allowed(server, scripted):
    assert server.send(CHAT, asking(), Origin=server.address).status == 200
    refused = server.send(CHAT, asking(), Origin="https://site.example")
    assert (refused.status, refused.getheader("Access-Control-Allow-Origin")) == (403, None)
    assert server.send("/v1/models", Host="site.example").status == 403
    with serving(scripted, "--allow-origin", "https://site.example") as open_server:
        allowed = open_server.send(CHAT, method="OPTIONS", Origin="https://site.example")
        assert allowed.getheader("Access-Control-Allow-Origin") == "https://site.example"
        assert open_server.send(CHAT, asking(), Origin="https://other.example").status == 403


@pytest.mark.parametrize(
    ("path", "body", "status", "code"),
    [
        (CHAT, b" " * (33 << 20), 413, "request_too_large"),
        (CHAT, b"[" * 100_000, 400, "request_too_complex"),
        (CHAT, b"[" + b"0," * 300_000 + b"0]", 400, "request_too_complex"),
        (CHAT, {str(key): 0 for key in range(3000)}, 400, "request_too_complex"),
        (CHAT, b'{"a": "\xff"}', 400, "invalid_json"),
        (CHAT, b"", 400, "invalid_json"),
        (CHAT, [], 400, None),
        (CHAT, None, 405, "method_not_allowed"),
        ("/v1/completions", {"prompt": [1, 2]}, 400, "invalid_value"),
        ("/v1/embeddings", {}, 404, "unknown_url"),
        ("/%ff" + "a" * 5000, {}, 404, "unknown_url"),
        ("/v1/audio/transcriptions", {}, 404, "model_not_found"),
    ],
    ids=range(12),
)
def test_a_bad_request_gets_an_error_in_openais_shape(server, path, body, status, code):
    response = server.send(path, body)
    assert (response.status, json.loads(response.text)["error"]["code"]) == (status, code)
    assert server.send(CHAT, b"\xef\xbb\xbf" + json.dumps(asking()).encode()).status == 200


def test_metrics_count_requests_and_tokens(scripted):
    with serving(scripted) as server:
        usage = server.client().chat.completions.create(**asking("<count>")).usage
        server.send(CHAT, {})
        assert server.metric("requests_total", status="400") == 1
        assert server.metric("prompt_tokens_total") == usage.prompt_tokens
        assert server.metric("generated_tokens_total") == 3
        assert server.metric("replies_total", reason="stop") == 1
        assert server.metric("first_token_seconds_count") == 1


def test_a_full_queue_gives_429_and_clients_that_leave_free_their_places():
    with serving(hub_checkpoint(), "--max-running", 2, "--max-waiting", 1) as server:
        clients = [
            server.post_and_leave_unread(CHAT, ENDLESS | {"stream": s}) for s in (False, True)
        ]
        server.wait_for("running", 2)
        clients.append(server.post_and_leave_unread(CHAT, ENDLESS))
        server.wait_for("waiting", 1)
        with pytest.raises(openai.RateLimitError) as refusal:
            server.client().chat.completions.create(**asking())
        assert refusal.value.response.headers["Retry-After"] == "1"
        clients.pop().close()
        server.wait_for("waiting", 0)
        for client in clients:
            client.close()
        server.wait_for("running", 0)
        assert server.metric("replies_total", reason="cancelled") == 2
        assert server.client().chat.completions.create(**asking(max_tokens=1)).choices


def test_slow_clients_hold_up_nobody(scripted):
    # Megabytes of events, which no socket's buffer holds.
    flood = asking("<forever>", stream=True, logprobs=True, top_logprobs=20, max_tokens=4000)
    with (
        serving(scripted, "--max-running", 1) as server,
        server.post_and_leave_unread(CHAT, flood),
        socket.create_connection(("127.0.0.1", server.port)) as half_sent,
    ):
        half_sent.sendall(f"POST {CHAT} HTTP/1.1\r\nContent-Length: 99\r\n\r\n{{".encode())
        server.wait_for("replies_total", 1, reason="length")
        assert server.send(CHAT, asking()).status == 200


def test_sigterm_finishes_what_runs_and_waits():
    with serving(hub_checkpoint(), "--max-running", 1) as server, ThreadPoolExecutor() as pool:
        idle = socket.create_connection(("127.0.0.1", server.port))
        blocker = server.post_and_leave_unread(CHAT, ENDLESS)
        server.wait_for("running", 1)
        create = server.client().chat.completions.create
        whole = pool.submit(create, **ENDLESS, max_tokens=20)
        streamed = pool.submit(lambda: list(create(**ENDLESS, max_tokens=20, stream=True)))
        server.wait_for("waiting", 2)
        server.process.send_signal(signal.SIGTERM)
        read_until(server.process.stderr.fileno(), b"\n")
        assert (server.send("/health").status, server.send(CHAT, asking()).status) == (503, 503)
        blocker.close()
        assert whole.result().usage.completion_tokens == 20
        assert streamed.result()[-1].choices[0].finish_reason == "length"
        assert server.process.wait(TIMEOUT) == 0
        idle.close()


def test_a_server_that_cannot_start_says_why(server, scripted):
    serve = ["serve", "-m", scripted, "--port"]
    assert "in use" in error_of(*serve, server.port)
    assert "NAME=PATH" in error_of(*serve, 0, "--adapter", "folder")
    assert "key is empty" in error_of(*serve, 0, "--api-key", "")
    assert "key is empty" in error_of(*serve, 0, env=environment(TOKENMILL_API_KEY=""))
