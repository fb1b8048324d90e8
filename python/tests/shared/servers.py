"""Real servers on loopback, and a proxy that can lose replies.

As a program, `servers.py KIND... -- COMMAND...` runs COMMAND with a server of each kind (redis,
valkey, cluster) and its port in TICKGATE_<KIND>_PORT. Redis is also in REDIS_URL.
"""

import contextlib
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time

import redis
import redis.asyncio
from redis.backoff import NoBackoff
from redis.retry import Retry

HOST = "127.0.0.1"
SLOTS = 16384
HIGHEST_NODE_PORT = 55_535


def free_port():
    """One that leaves room for a cluster's bus, which Redis 6 always puts 10,000 above it."""
    with contextlib.ExitStack() as stack:
        while True:
            port = stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1]
            if port <= HIGHEST_NODE_PORT:
                return port


def until(condition, what):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.02)
    return result


class Server:
    """One redis-server or valkey-server, with its files in a folder of its own."""

    def __init__(self, program="redis-server", *, persistent=False, clustered=False):
        self.program, self.persistent, self.clustered = program, persistent, clustered

    def __enter__(self):
        self.folder = tempfile.TemporaryDirectory()
        # Another process may take a free port before the server does.
        for _ in range(5):
            self.port = free_port()
            if self.start():
                return self
        raise RuntimeError(f"{self.program} did not start:\n{self.log()}")

    def __exit__(self, *_):
        self.kill()
        self.folder.cleanup()

    def start(self):
        options = {"bind": HOST, "port": self.port, "save": "", "logfile": "log"}
        if self.persistent:
            options |= {"appendonly": "yes", "appendfsync": "always"}
        if self.clustered:
            options |= {"cluster-enabled": "yes", "cluster-node-timeout": 60_000}
        arguments = [word for name, value in options.items() for word in (f"--{name}", str(value))]
        self.process = subprocess.Popen([self.program, *arguments], cwd=self.folder.name)
        ready = f"{self.process.pid}:M"

        def listening():
            return any(
                line.startswith(ready) and "Ready to accept" in line for line in self.log().splitlines()
            )

        until(lambda: self.process.poll() is not None or listening(), self.program)
        return self.process.poll() is None

    def log(self):
        with open(os.path.join(self.folder.name, "log"), "a+") as log:
            log.seek(0)
            return log.read()

    def kill(self):
        self.process.kill()
        self.process.wait()

    @contextlib.contextmanager
    def stopped(self):
        self.kill()
        yield
        if not self.start():
            raise RuntimeError(f"{self.program} did not start again:\n{self.log()}")

    @contextlib.contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def client(self, **options):
        return redis.Redis(HOST, self.port, **options)

    def async_client(self, **options):
        return redis.asyncio.Redis(host=HOST, port=self.port, **options)


class Cluster:
    """Three masters."""

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self.nodes = [stack.enter_context(Server(clustered=True)) for _ in range(3)]
            clients = [stack.enter_context(node.client(retry=Retry(NoBackoff(), 0))) for node in self.nodes]
            for index, client in enumerate(clients):
                client.execute_command("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
                first, end = SLOTS * index // 3, SLOTS * (index + 1) // 3
                client.execute_command("CLUSTER", "ADDSLOTS", *range(first, end))
                for other in self.nodes[:index]:
                    client.execute_command("CLUSTER", "MEET", HOST, other.port)
            for client in clients:
                until(lambda client=client: client.cluster("INFO")["cluster_state"] == "ok", "the cluster")
            self.port, self.stack = self.nodes[0].port, stack.pop_all()
        return self

    def __exit__(self, *_):
        self.stack.close()

    def client(self, **options):
        return redis.RedisCluster(HOST, self.port, **options)

    def async_client(self, **options):
        return redis.asyncio.RedisCluster(HOST, self.port, **options)


class Proxy:
    """Stands in front of a server. `lose(request, reply)` says whether to hang up instead of replying.

    `forward(reply)` gives the pieces to send in a reply's place, and may take its time.
    """

    def __init__(self, server):
        self.target = server.port
        self.lose = lambda request, reply: False
        self.forward = lambda reply: [reply]
        self._connections, self._dropped = [], []

    def drop_connections(self):
        """Those that are open stay so, and carry nothing more, as when a firewall forgets them."""
        self._dropped = list(self._connections)

    def __enter__(self):
        self.listener = socket.create_server((HOST, 0))
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    client = Server.client
    async_client = Server.async_client

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=[self.listener.accept()[0]], daemon=True).start()

    def _relay(self, near):
        with contextlib.suppress(OSError), near, socket.create_connection((HOST, self.target)) as far:
            request = b""
            self._connections.append(near)
            while True:
                for ready in select.select([near, far], [], [])[0]:
                    data = ready.recv(1 << 16)
                    if not data or (ready is far and self.lose(request, data)):
                        return
                    request = data if ready is near else request
                    for piece in (
                        [] if near in self._dropped else [data] if ready is near else self.forward(data)
                    ):
                        (far if ready is near else near).sendall(piece)


KINDS = {"redis": Server, "valkey": lambda: Server("valkey-server"), "cluster": Cluster}

if __name__ == "__main__":
    split = sys.argv.index("--")
    with contextlib.ExitStack() as servers:
        for kind in sys.argv[1:split]:
            os.environ[f"TICKGATE_{kind.upper()}_PORT"] = str(servers.enter_context(KINDS[kind]()).port)
        if port := os.environ.get("TICKGATE_REDIS_PORT"):
            os.environ["REDIS_URL"] = f"redis://{HOST}:{port}"
        sys.exit(subprocess.call(sys.argv[split + 1 :]))
