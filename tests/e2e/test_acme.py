"""acme.cert, with certbot and Pebble, a real ACME server."""

import json
import os
import socket
import subprocess
from pathlib import Path

import pytest
from conftest import wait_for
from machine import output_of

pytestmark = pytest.mark.slow
PORT = 14000


def is_listening():
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", PORT)) == 0


@pytest.fixture
def server(site, monkeypatch):
    certificate, key = site.root / "pebble.crt", site.root / "pebble.key"
    output_of("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=pebble", "-out", certificate,
              "-keyout", key, "-addext", "subjectAltName=IP:127.0.0.1")  # fmt: skip
    settings = {"listenAddress": f"127.0.0.1:{PORT}", "certificate": str(certificate), "privateKey": str(key)}
    config = site.write("pebble.json", json.dumps({"pebble": settings}))
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
    trusting = {"PEBBLE_VA_ALWAYS_VALID": "1", "PEBBLE_VA_NOSLEEP": "1", "PEBBLE_WFE_NONCEREJECT": "0"}
    with subprocess.Popen(["pebble", "-config", config], env=os.environ | trusting) as pebble:
        wait_for(is_listening)
        yield f"https://127.0.0.1:{PORT}/dir"
        pebble.kill()


def test_cert(site, server):
    request = {"server": server, "email": "a@example.test", "webroot": site.root, "group": "daemon"}
    preview, applied = site.converge("acme.cert", "web.example.test", **request)
    assert preview["comment"] == "Certificate web.example.test would have been obtained."
    assert (applied["comment"], list(applied["changes"])) == ("Certificate web.example.test obtained", ["new"])
    key = Path("/etc/letsencrypt/live/web.example.test/privkey.pem")
    assert (key.group(), key.stat().st_mode & 0o777) == ("daemon", 0o640)
    assert site.call("acme.certs") == ["web.example.test"]
    assert [site.call("acme.needs_renewal", "web.example.test", days) for days in (1, 9999)] == [False, True]

    _, applied = site.converge("acme.cert", "web.example.test", aliases=["www.example.test"], **request)
    assert "DNS:www.example.test" in applied["changes"]["new"]["extensions"]["subjectAltName"]["value"]
    forced = site.state("acme.cert", "web.example.test", aliases=["www.example.test"], renew="force", **request)
    assert forced["comment"] == "Certificate web.example.test renewed"
    assert site.state("acme.cert", "not a domain", **request)["result"] is False
