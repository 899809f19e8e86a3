"""What a call through the HTTP API costs, over TLS, with a real master and one real minion."""

import contextlib
import http.client
import json
import ssl
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from daemons import PORT, Daemon, running
from measure import PATIENCE, Programs, duration, print_heading, print_row, times, write_files

API_PORT = PORT + 1
LOGIN = {"eauth": "file", "username": "bench", "password": "bench"}
PING = {"client": "local", "tgt": "*", "fun": "test.ping"}


def configure(root: Path) -> ssl.SSLContext:
    key, certificate = root / "api.key", root / "api.crt"
    subject = ["-subj", "/CN=api", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", str(key), "-out", str(certificate)]
    subprocess.run(["openssl", "req", "-x509", "-nodes", *subject, *files], capture_output=True, check=True)
    options = {
        "external_auth": {"file": {"^filename": f"{root}/passwords", "bench": [".*", "@runner", "@wheel"]}},
        "netapi_enable_clients": ["local", "runner", "wheel"],
        "rest_cherrypy": {"host": "127.0.0.1", "port": API_PORT, "ssl_crt": str(certificate), "ssl_key": str(key)},
    }
    write_files(root, {"passwords": "bench:bench\n", "master.d/api.conf": json.dumps(options)})
    return ssl.create_default_context(cafile=certificate)


class Client:
    def __init__(self, trust: ssl.SSLContext) -> None:
        self.connection = http.client.HTTPSConnection("127.0.0.1", API_PORT, context=trust)
        self.headers = {"Content-Type": "application/json"}

    def post(self, path: str, data: object, *, reconnect: bool = False) -> Any:
        if reconnect:
            self.connection.close()
        self.connection.request("POST", path, json.dumps(data), self.headers)
        return json.load(self.connection.getresponse())["return"][0]

    def wait_for_minion(self) -> None:
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            with contextlib.suppress(OSError, ValueError, TypeError):
                self.headers["X-Auth-Token"] = self.post("/login", LOGIN, reconnect=True)["token"]
                if self.post("/", PING) == {"bench": True}:
                    return
            time.sleep(0.5)
        raise SystemExit("The minion did not answer through the API")


def median_seconds(call: Callable[[], object], wanted: object) -> float:
    runs: list[float] = []
    while len(runs) < 10 or (len(runs) < 200 and sum(runs) < 3):
        started = time.perf_counter()
        answer = call()
        runs.append(time.perf_counter() - started)
        assert answer == wanted, answer
    return statistics.median(runs)


@contextlib.contextmanager
def serving(programs: Programs, product: str) -> Iterator[Client]:
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        root = Path(folder)
        client = Client(configure(root))
        for role in ("master", "minion"):
            stack.enter_context(running(programs, product, role, root))
        stack.callback(Daemon(programs, product, "api", root).stop)
        stack.callback(client.connection.close)
        client.wait_for_minion()
        yield client


def time_calls(programs: Programs, product: str) -> dict[str, float]:
    keys = {"client": "wheel", "fun": "key.list", "match": "accepted"}
    runner = {"client": "runner", "fun": "test.arg"}
    with serving(programs, product) as client:
        return {
            "`test.ping`, on a new connection": median_seconds(
                lambda: client.post("/", PING, reconnect=True), {"bench": True}
            ),
            "`test.ping`, on an open one": median_seconds(lambda: client.post("/", PING), {"bench": True}),
            "A runner": median_seconds(lambda: client.post("/", runner), {"args": [], "kwargs": {}}),
            "Listing keys": median_seconds(lambda: client.post("/", keys)["data"]["return"], {"minions": ["bench"]}),
        }


def compare(programs: Programs) -> None:
    salts, own = time_calls(programs, "Salt"), time_calls(programs, "Brine")
    print_heading("Through the API", "Salt", "Brine", "Brine's gain", "Wanted")
    for title, seconds in own.items():
        gain = times(salts[title] / seconds)
        print_row(title, duration(salts[title]), duration(seconds), gain, "20 ×" if "test.ping" in title else "")
