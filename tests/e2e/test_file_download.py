"""Sources on HTTP and HTTPS servers, and their hashes and signatures."""

import base64
import hashlib
import socket
import socketserver
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

BODY = b"payload\n"
SHA256 = hashlib.sha256(BODY).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.server.files.get(self.path)
        etag = f'"{hash(body)}"'
        status = 404 if body is None else 304 if self.headers["If-None-Match"] == etag else 200
        status = 302 if isinstance(body, str) else status
        self.server.seen.append((self.command, self.path, status, self.headers["Authorization"]))
        self.send_response(status)
        self.send_header("ETag", etag)
        self.send_header("Location", body if status == 302 else "")
        promised = len(body) + (self.path == "/cut-short") if status == 200 else 0
        self.send_header("Content-Length", str(promised))
        self.end_headers()
        if status == 200 and self.command == "GET":
            self.wfile.write(body)

    def do_HEAD(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    """Starts a server whose `files` are bytes, or text to redirect to."""
    servers = []

    def start(tls=None):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.files, server.seen = {"/app.txt": BODY}, []
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def web(serve):
    return serve()


@pytest.fixture
def target(site):
    return site.out / "file"


def shell(script, folder):
    return subprocess.run(script, shell=True, cwd=folder, check=True, capture_output=True).stdout


@pytest.mark.parametrize("source_hash", [SHA256, f"md5={hashlib.md5(BODY).hexdigest().upper()}", "{}/SUMS", "{}/BSD"])
def test_download_once(site, web, target, source_hash):
    web.files["/SUMS"] = f"{'0' * 64}  other.txt\n{SHA256} *app.txt\n".encode()
    web.files["/BSD"] = f"SHA256 (other.txt) = {'0' * 64}\nSHA256 (app.txt) = {SHA256}\n".encode()
    site.converge("file.managed", target, source=f"{web.url}/app.txt", source_hash=source_hash.format(web.url))
    assert (target.read_bytes(), [path for _, path, *_ in web.seen].count("/app.txt")) == (BODY, 1)


@pytest.mark.parametrize(
    ("path", "arguments", "complaint"),
    [
        ("/app.txt", {}, "Unable to verify upstream hash"),
        ("/app.txt", {"source_hash": "0" * 64}, "does not match actual checksum"),
        ("/app.txt", {"source_hash": f"md5={SHA256}"}, "Invalid length (64)"),
        ("/absent", {"skip_verify": True}, "HTTP 404"),
        ("/cut-short", {"skip_verify": True}, "Failed to cache"),
        ("/loop", {"skip_verify": True}, "redirects"),
        ("/large", {"skip_verify": True}, "larger than 1000 bytes"),
    ],
)
def test_bad_download_changes_and_reveals_nothing(site, web, target, path, arguments, complaint):
    web.files |= {"/cut-short": BODY, "/loop": "/loop", "/large": bytes(1001)}
    site.configure(http_max_body=1000)
    target.write_text("old")
    source = web.url.replace("://", "://user:hunter2@") + path
    for _ in range(2):
        result = site.state("file.managed", target, source=source, **arguments)
        assert (result["result"], target.read_text()) == (False, "old")
        assert complaint in result["comment"]
        assert "hunter2" not in result["comment"]


def test_password_does_not_follow_a_redirect(site, serve, target):
    first, second = serve(), serve()
    first.files["/moved"] = f"{second.url}/app.txt"
    site.converge("file.managed", target, source=first.url.replace("://", "://a:b@") + "/moved", source_hash=SHA256)
    assert (first.seen[0][3], second.seen[0][3]) == ("Basic YTpi", None)


def test_source_list(site, web, target):
    sources = [f"{web.url}/absent", {f"{web.url}/app.txt": SHA256}]
    site.converge("file.managed", target, source=sources, keep_source=False)
    assert (target.read_bytes(), site.call("cp.is_cached", f"{web.url}/app.txt")) == (BODY, "")


def test_etag(site, web, target):
    site.converge("file.managed", target, source=f"{web.url}/app.txt", use_etag=True)
    web.files["/app.txt"] = b"newer"
    site.state("file.managed", target, source=f"{web.url}/app.txt", use_etag=True)
    assert ([status for _, _, status, _ in web.seen], target.read_bytes()) == ([200, 304, 304, 200], b"newer")


def test_proxy(site, serve, target):
    proxy, origin = serve(), serve()
    url = f"{origin.url}/app.txt"
    proxy.files[url] = b"by proxy"
    site.configure(proxy_host="127.0.0.1", proxy_port=proxy.server_port)
    site.converge("file.managed", target, source=url, use_etag=True)
    assert (target.read_bytes(), origin.seen) == (b"by proxy", [])
    site.configure(no_proxy=["127.0.0.1"])
    site.converge("file.managed", target, source=url, use_etag=True)
    assert target.read_bytes() == BODY


@pytest.mark.parametrize("trust", ["verify_ssl", "ca_bundle"])
def test_certificate_is_checked(site, serve, target, trust):
    request = "-newkey ed25519 -nodes -keyout key -out cert -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    shell(f"openssl req -x509 {request}", site.root)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(site.root / "cert", site.root / "key")
    arguments = {"source": f"{serve(tls).url}/app.txt", "source_hash": SHA256}
    assert "CERTIFICATE_VERIFY_FAILED" in site.state("file.managed", target, **arguments)["comment"]
    if trust == "ca_bundle":
        site.configure(ca_bundle=str(site.root / "cert"))
    site.converge("file.managed", target, verify_ssl=trust != "verify_ssl", **arguments)
    assert target.read_bytes() == BODY


def test_ftp(site, target):
    class Session(socketserver.StreamRequestHandler):
        def handle(self):
            with socket.create_server(("127.0.0.1", 0)) as data:
                replies = {
                    "PWD": '257 "/"',
                    "EPSV": f"229 (|||{data.getsockname()[1]}|)",
                    "TYPE": "200 ok",
                    "USER": "230 ok",
                }
                self.wfile.write(b"220 ready\r\n")
                for line in self.rfile:
                    if line == b"RETR app.txt\r\n":
                        with data.accept()[0] as connection:
                            connection.sendall(BODY)
                        self.wfile.write(b"150 sending\r\n226 sent\r\n")
                    else:
                        self.wfile.write(replies.get(line.split()[0].decode(), "502 no").encode() + b"\r\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Session) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        source = f"ftp://127.0.0.1:{server.server_address[1]}/app.txt"
        site.converge("file.managed", target, source=source, source_hash=SHA256)
    assert target.read_bytes() == BODY


def test_cached_and_not_cached(site, web):
    url = f"{web.url}/app.txt"
    _, applied = site.converge("file.cached", url, source_hash=SHA256)
    assert applied["changes"] == {"hash": {"old": None, "new": SHA256}}
    assert site.call("file.read", site.call("cp.is_cached", url)) == BODY.decode()
    site.converge("file.not_cached", url)
    assert site.call("cp.is_cached", url) == ""


def test_gpg_signature(site, target):
    source = site.write("salt/app", BODY)
    home = site.root / "gpg"
    gpg = f"gpg --homedir {home} --batch --passphrase ''"
    script = f"""mkdir -m 700 {home} && {gpg} --quick-generate-key test ed25519 && {gpg} --detach-sign salt/app &&
        {gpg} --with-colons --list-keys | grep ^fpr | cut -d: -f10 && gpgconf --homedir {home} --kill gpg-agent"""
    fingerprint = shell(script, site.root).decode().strip()
    signed = {"source": "salt://app", "signature": "salt://app.sig", "gnupghome": home}
    assert site.state("file.managed", target, signed_by_all=[fingerprint, "F" * 40], **signed)["result"] is False
    assert (
        site.state("file.managed", target, **signed | {"source": "salt://app.sig", "signature": True})["result"]
        is False
    )
    site.converge("file.managed", target, signed_by_any=[fingerprint, "F" * 40], **signed)
    source.write_text("altered")
    assert "signature could not be verified" in site.state("file.managed", target, **signed)["comment"]
    assert (target.read_bytes(), source.exists()) == (BODY, True)


@pytest.mark.parametrize(
    ("algorithm", "scheme"),
    [
        ("ed25519", ""),
        ("ec -pkeyopt ec_paramgen_curve:P-256", "-digest sha256"),
        ("rsa", "-digest sha256 -pkeyopt rsa_padding_mode:pss"),
    ],
)
def test_asymmetric_signature(site, target, algorithm, scheme):
    source = site.write("salt/app", BODY)
    public = shell(f"openssl genpkey -algorithm {algorithm} -out key && openssl pkey -in key -pubout", site.root)
    signature = shell(f"openssl pkeyutl -sign -rawin -inkey key -in salt/app {scheme}", site.root)
    site.write("salt/app.sig", base64.b64encode(signature))
    signed = {"signature": "salt://app.sig", "signed_by_any": public.decode(), "sig_backend": "asymmetric"}
    site.converge("file.managed", target, source="salt://app", **signed)
    source.write_text("altered")
    assert site.state("file.managed", target, source="salt://app", **signed)["result"] is False
