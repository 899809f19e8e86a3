"""Both ends of Salt's protocol, by hand over libzmq, for sending what a stock peer would not."""

import base64
import contextlib
import hmac
import os
import threading
import time

import msgpack
import zmq
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

ALGORITHMS = {"enc_algo": "OAEP-SHA1", "sig_algo": "PKCS1v15-SHA1"}
OAEP = padding.OAEP(padding.MGF1(hashes.SHA1()), hashes.SHA1(), None)
SIGNING = padding.PKCS1v15(), hashes.SHA1()
BAD_LOAD = "bad load"


def new_nonce():
    return os.urandom(16).hex()


def new_shared_key():
    return base64.b64encode(os.urandom(56))


def unpack(packed):
    return msgpack.unpackb(packed, strict_map_key=False)


def seal(key, value, nonce=""):
    secret, start = base64.b64decode(key), os.urandom(16)
    plain = b"pickle::" + nonce.encode() + msgpack.packb(value)
    filler = 16 - len(plain) % 16
    cipher = Cipher(algorithms.AES(secret[:24]), modes.CBC(start)).encryptor()
    covered = start + cipher.update(plain + bytes([filler]) * filler)
    return covered + hmac.digest(secret[24:], covered, "sha256")


def unseal(key, sealed, nonce=""):
    """None if it is sealed with another key."""
    secret = base64.b64decode(key)
    if hmac.digest(secret[24:], sealed[:-32], "sha256") != sealed[-32:]:
        return None
    plain = Cipher(algorithms.AES(secret[:24]), modes.CBC(sealed[:16])).decryptor().update(sealed[16:-32])
    prefix = b"pickle::" + nonce.encode()
    assert plain.startswith(prefix)
    return unpack(plain[len(prefix) : -plain[-1]])


class Key:
    def __init__(self, path):
        self.path = path
        self.private = serialization.load_pem_private_key(path.read_bytes(), None, unsafe_skip_rsa_key_validation=True)
        form = serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
        self.pem = self.private.public_key().public_bytes(*form).decode().strip()

    def sign(self, data):
        return self.private.sign(data, *SIGNING)

    def unwrap(self, wrapped):
        return self.private.decrypt(wrapped, OAEP)

    def token(self):
        numbers = self.private.private_numbers()
        modulus = numbers.public_numbers.n
        signature = pow(int.from_bytes(b"\x6b" + b"\xbb" * 249 + b"\xbasalt\xcc"), numbers.d, modulus)
        return min(signature, modulus - signature).to_bytes(256)


def open_socket(kind, port, listens=False):
    socket = zmq.Context.instance().socket(kind)
    socket.rcvtimeo, socket.linger = 10_000, 0
    (socket.bind if listens else socket.connect)(f"tcp://127.0.0.1:{port}")
    return socket


class StockMinion:
    def __init__(self, fleet, name, key=None):
        self.name, self.key = name, Key(key or fleet.spare_keys.pop())
        self.token = self.key.token()
        self.master = Key(fleet.master.pki / "master.pem").private.public_key()
        self.requests = open_socket(zmq.REQ, 4506)
        self.jobs = None

    def close(self):
        for socket in filter(None, (self.requests, self.jobs)):
            socket.close()

    def exchange(self, message):
        self.requests.send(message if isinstance(message, bytes) else msgpack.packb(message))
        return unpack(self.requests.recv())

    def clear(self, load, version=3):
        return self.exchange({"enc": "clear", "version": version, "load": load})

    def sign_in(self, **changes):
        """The body of the answer, whose signature and nonce it checks."""
        load = {"cmd": "_auth", "id": self.name, "nonce": new_nonce(), "pub": self.key.pem} | ALGORITHMS | changes
        reply = self.clear(load)
        if "sig" not in reply:
            return reply
        self.master.verify(reply["sig"], reply["load"], *SIGNING)
        body = unpack(reply["load"])
        assert body.pop("nonce") == load["nonce"]
        if "session" in body:
            self.session, self.fleet_key = self.key.unwrap(body["session"]), self.key.unwrap(body["aes"])
        return body

    def request(self, cmd, key=None, **fields):
        self.nonce = new_nonce()
        load = {"cmd": cmd, "id": self.name, "nonce": self.nonce, "ts": int(time.time()), "tok": self.token} | fields
        return {"enc": "aes", "version": 3, "id": self.name, "load": seal(key or self.session, load)} | ALGORITHMS

    def open(self, reply):
        if isinstance(reply, str):
            return reply
        if isinstance(reply, bytes):
            return unseal(self.session, reply, self.nonce)
        proof = unseal(self.key.unwrap(reply["key"]), reply["pillar"])
        self.master.verify(proof["sig"], proof["data"], *SIGNING)
        data = unpack(proof["data"])
        assert (data["key"], data["nonce"]) == (reply["key"], self.nonce)
        return data["pillar"]

    def ask(self, cmd, **fields):
        return self.open(self.exchange(self.request(cmd, **fields)))

    def next_job(self):
        """Checks its signature, and signs in again if it has to."""
        envelope = unpack(self.jobs.recv_multipart()[-1])
        self.master.verify(envelope["sig"], envelope["load"], *SIGNING)
        if unseal(self.fleet_key, envelope["load"]) is None:
            self.sign_in()
        return unseal(self.fleet_key, envelope["load"])

    def answer(self, job, returned, **fields):
        return self.ask("_return", jid=job["jid"], fun=job["fun"], retcode=0, **{"return": returned}, **fields)

    def subscribe(self, topic=b""):
        self.jobs = open_socket(zmq.SUB, 4505)
        self.jobs.subscribe(topic)

    def attend(self, topic=b"", **grains):
        self.sign_in()
        self.ask("_pillar", grains=grains)
        self.subscribe(topic)
        self.answer(self.next_job(), [])


class StockMaster:
    """Accepts any minion, gives it an empty pillar, and keeps what it is sent. `tamper` may change an answer."""

    def __init__(self, key):
        self.key, self.session, self.fleet_key = Key(key), new_shared_key(), new_shared_key()
        self.loads, self.serial, self.is_running = [], 0, True
        self.tamper = lambda cmd, answer: answer
        self.requests, self.jobs = open_socket(zmq.REP, 4506, True), open_socket(zmq.XPUB, 4505, True)
        self.requests.rcvtimeo = 20
        self.thread = threading.Thread(target=self.serve)
        self.thread.start()

    def close(self):
        self.is_running = False
        self.thread.join()
        self.requests.close()
        self.jobs.close()

    def serve(self):
        while self.is_running:
            with contextlib.suppress(zmq.Again):
                packed = self.requests.recv_multipart()[0]
                try:
                    message = unpack(packed)
                    load = message["load"] if message["enc"] == "clear" else unseal(self.session, message["load"])
                except ValueError, TypeError, KeyError:
                    # Now and then ZeroMQ finds a message of its oldest format in the random bytes of a TLS greeting.
                    self.requests.send(msgpack.packb("bad load"))
                    continue
                self.loads.append(load)
                self.requests.send(msgpack.packb(self.reply_to(load)))

    def signed(self, cmd, body):
        packed = msgpack.packb(self.tamper(cmd, body))
        return packed, self.tamper(f"{cmd} signature", self.key.sign(packed))

    def reply_to(self, load):
        cmd, nonce = load["cmd"], load["nonce"]
        if cmd == "_auth":
            self.minion = serialization.load_pem_public_key(load["pub"].encode())
            keys = {
                "aes": self.minion.encrypt(self.fleet_key, OAEP),
                "session": self.minion.encrypt(self.session, OAEP),
            }
            body, signature = self.signed(cmd, {"pub_key": self.key.pem, "publish_port": 4505, "nonce": nonce} | keys)
            return {"enc": "clear", "load": body, "sig": signature}
        if cmd != "_pillar":
            return seal(self.session, [] if cmd.endswith(("_list", "_envs")) else None, self.tamper(cmd, nonce))
        key = new_shared_key()
        wrapped = self.minion.encrypt(key, OAEP)
        data, signature = self.signed(cmd, {"key": wrapped, "pillar": {}, "nonce": nonce})
        return {"key": wrapped, "pillar": seal(key, {"data": data, "sig": signature})}

    def job(self, *arg, signer=None, **fields):
        self.serial += 1
        job = {"fun": "test.echo", "arg": arg, "tgt": "*", "jid": f"2030{self.serial:016}", "serial": self.serial}
        sealed = seal(self.fleet_key, job | fields)
        return {"enc": "aes", "load": sealed, "sig": (signer or self.key).sign(sealed), "sig_algo": "PKCS1v15-SHA1"}

    def publish(self, *envelopes):
        for envelope in envelopes:
            self.jobs.send(msgpack.packb(envelope))

    def returned(self):
        return [load["return"] for load in self.loads if load["cmd"] == "_return"]
