"""The examples, under uvicorn on loopback."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx

EXAMPLES = Path(__file__).parents[2] / "examples"
PATIENCE = 60


@contextmanager
def serving(module, **environment):
    # The socket listens already, so a request waits for the server to start.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        number, url = listener.fileno(), f"http://127.0.0.1:{listener.getsockname()[1]}"
        command = [
            sys.executable,
            "-m",
            "uvicorn",
            f"{module}:app",
            "--fd",
            str(number),
            "--no-proxy-headers",
        ]
        server = subprocess.Popen(command, cwd=EXAMPLES, pass_fds=[number], env=os.environ | environment)
    try:
        with httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False) as client:
            yield client
    finally:
        server.terminate()
        server.wait()


def test_the_fastapi_app():
    with serving("fastapi_app") as client:
        items = client.get("/items")
        assert items.json() == ["anvil", "bellows", "crucible"]
        assert items.headers["RateLimit-Policy"] == '"client";q=100;w=3600, "service";q=1000;w=1'
        assert items.headers["RateLimit"].startswith('"client";r=99;')

        passwords = ["open sesame", *"abcde"]
        logins = [client.post("/login", json={"user": "demo", "password": word}) for word in passwords]
        assert [login.status_code for login in logins] == [200, 401, 401, 401, 401, 429]
        assert 800 < int(logins[-1].headers["Retry-After"]) <= 900

        exports = [client.get("/export", headers={"X-Forwarded-For": f"192.0.2.{n}"}) for n in range(10)]
        assert [export.status_code for export in exports] == [200] * 9 + [429]
        denied = exports[-1]
        assert 0 <= int(denied.headers["Retry-After"]) - denied.json()["retry_after"] < 1
        assert client.get("/health").status_code == 200


def test_a_mistyped_policy_stops_the_server_from_starting(tmp_path):
    (tmp_path / "mistyped.py").write_text(
        "import fastapi, tickgate.asgi\n"
        "app = fastapi.FastAPI()\n"
        "app.add_middleware(tickgate.asgi.RateLimitMiddleware, limits='10/secnod')\n"
    )
    command = [sys.executable, "-m", "uvicorn", "mistyped:app", "--host", "127.0.0.1", "--port", "0"]
    server = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE)
    assert server.returncode != 0
    assert "secnod" in server.stderr


def run_llm_client(mock_policy, prompts):
    """Returns the mock's counts, once every prompt has its answer."""
    with serving("llm_mock", LLM_MOCK_POLICY=mock_policy) as mock:
        mock.get("/stats")
        command = [sys.executable, EXAMPLES / "llm_client.py", str(mock.base_url), "--prompts", str(prompts)]
        environment = os.environ | {"no_proxy": "127.0.0.1"}
        answers = subprocess.check_output(command, text=True, timeout=PATIENCE, env=environment)
        assert set(answers.splitlines()) == {f"An answer to: Question {number}" for number in range(prompts)}
        return mock.get("/stats").json()


def test_the_llm_client_is_never_denied():
    # Without refunds, these bookings would take two minutes, and the client would be stopped.
    counts = run_llm_client("60/minute; 30k tokens/minute", 22)
    assert (counts["admissions"], counts["denials"]) == (22, 0)


def test_the_llm_client_obeys_retry_after():
    counts = run_llm_client("2/2s fixed_window; 30k tokens/minute", 4)
    assert counts["admissions"] == 4
    assert 1 <= counts["denials"] <= 2
