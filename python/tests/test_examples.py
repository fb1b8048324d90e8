"""The examples, under uvicorn on loopback."""

import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
PATIENCE = 60


@contextmanager
def serving(module, *options, cwd=EXAMPLES, **environment):
    # The socket listens already, so a request waits for the server to start.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        number, url = listener.fileno(), f"http://127.0.0.1:{listener.getsockname()[1]}"
        command = [
            sys.executable,
            "-m",
            "uvicorn",
            f"{module}:app",
            "--app-dir",
            EXAMPLES,
            "--fd",
            str(number),
        ]
        server = subprocess.Popen(
            [*command, *options], cwd=cwd, pass_fds=[number], env=os.environ | environment
        )
    try:
        with httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False) as client:
            yield client
    finally:
        server.terminate()
        server.wait()


def test_the_paid_api_keeps_one_count_over_its_workers(tmp_path):
    options = {"cwd": tmp_path, "PROMETHEUS_MULTIPROC_DIR": str(tmp_path)}
    with serving("fastapi_app", "--workers", "3", **options) as client, ThreadPoolExecutor(16) as threads:

        def get(path, plan="free"):
            return client.get(path, headers={"X-API-Key": f"demo-{plan}", "Connection": "close"})

        # Each worker makes a file when it first counts a request.
        deadline = time.monotonic() + PATIENCE
        while len(list(tmp_path.glob("counter_*"))) < 3:
            assert time.monotonic() < deadline
            assert {reply.status_code for reply in threads.map(get, ["/items"] * 16, ["wrong"] * 16)} == {401}
            time.sleep(0.05)

        assert get("/items/nothing").status_code == 404
        exports = list(threads.map(get, ["/export"] * 40))
        left = sorted(reply.json()["credits_left"] for reply in exports if reply.status_code == 200)
        assert left == list(range(0, 100, 10))
        assert sum("Retry-After" in reply.headers for reply in exports) == 30
        for plan, credits in [("pro", 10_000), ("business", 1_000_000)]:
            reply = get("/items", plan)
            assert reply.json() == ["anvil", "bellows", "crucible"]
            assert f'"plan-2";r={credits - 1};' in reply.headers["RateLimit"]

        metrics = client.get("/metrics").text
        assert 'ratelimit_decisions_total{allowed="True",limit="plan"} 13.0' in metrics
        assert 'ratelimit_decisions_total{allowed="False",limit="plan"} 30.0' in metrics


@pytest.mark.parametrize(
    ("options", "cause"), [("limits='10/secnod'", "secnod"), ("limit='10/s'", "unknown option 'limit'")]
)
def test_a_mistake_stops_the_server_from_starting(tmp_path, options, cause):
    (tmp_path / "mistyped.py").write_text(
        "import fastapi, fastapi.middleware.gzip, tickgate.asgi\n"
        "app = fastapi.FastAPI()\n"
        "app.add_middleware(fastapi.middleware.gzip.GZipMiddleware)\n"
        "app.middleware('http')(lambda request, call_next: call_next(request))\n"
        f"app.add_middleware(tickgate.asgi.RateLimitMiddleware, {options})\n"
    )
    command = [sys.executable, "-m", "uvicorn", "mistyped:app", "--host", "127.0.0.1", "--port", "0"]
    server = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE)
    assert server.returncode != 0
    assert cause in server.stderr


def test_the_llm_client_keeps_within_a_limit_that_it_was_not_told():
    with serving("llm_mock", LLM_MOCK_POLICY="60/minute; 30k tokens/6s") as mock:
        mock.get("/stats")
        settings = {
            "OPENAI_BASE_URL": f"{mock.base_url}/v1",
            "OPENAI_API_KEY": "any",
            "no_proxy": "127.0.0.1",
        }
        command = [sys.executable, EXAMPLES / "llm_client.py"]
        answers = subprocess.check_output(command, text=True, timeout=PATIENCE, env=os.environ | settings)
        assert set(answers.splitlines()) == {f"An answer to: Question {number}" for number in range(40)}
        counts = mock.get("/stats").json()
    assert (counts["admissions"], counts["denials"]) == (40, 0)


def test_the_overloaded_service_sheds_only_with_a_limit():
    table = subprocess.check_output([sys.executable, EXAMPLES / "overload.py", "--seconds", "2"], text=True)
    shed = {
        cells[1].strip(): cells[3].strip() for line in table.splitlines()[2:] if (cells := line.split("|"))
    }
    assert shed["No limit"] == "0%" != shed['"auto"']
