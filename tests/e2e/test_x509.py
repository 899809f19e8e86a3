"""The x509 module and states. OpenSSL's own program judges what they write."""

import subprocess

import pytest

AUTHORITY = {"CN": "Test CA", "basicConstraints": "critical, CA:true", "keyUsage": "critical keyCertSign, cRLSign"}


def openssl(*words):
    done = subprocess.run(["openssl", *map(str, words)], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def make_authority(folder):
    signer = {"signing_private_key": str(folder / "ca.key"), "signing_cert": str(folder / "ca.crt")}
    curve = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    openssl("req", "-x509", *curve, "-subj", "/CN=Test CA", "-keyout", folder / "ca.key", "-out", folder / "ca.crt")
    openssl("genpkey", "-algorithm", "ed25519", "-out", folder / "own.key")
    return signer


@pytest.fixture
def signer(site):
    return make_authority(site.root)


def manage(site, kind, file, **arguments):
    """The changes of a state that must settle in one run, and whose dry run must foresee them."""

    def run(**options):
        results = site.call("state.single", f"x509.{kind}_managed", name=site.out / file, **arguments, **options)
        return next(result for tag, result in results.items() if tag.startswith("x509_"))

    before = site.snapshot()
    preview = run(test=True)
    assert site.snapshot() == before
    applied = run()
    assert applied["result"] is True, applied["comment"]
    assert applied["changes"] == preview["changes"]
    assert run()["changes"] == {}
    return applied["changes"]


def failure(site, kind, **arguments):
    results = site.call("state.single", f"x509.{kind}_managed", name=site.out / "file", **arguments)
    return next(result["comment"] for result in results.values() if result["result"] is False)


@pytest.mark.parametrize("algo", ["rsa", "ec", "ed25519", "ed448"])
def test_a_key_survives_changes_of_its_form(site, algo):
    key = site.out / "key"
    assert manage(site, "private_key", "key", algo=algo) == {"created": str(key)}
    assert key.stat().st_mode & 0o777 == 0o400
    public = openssl("pkey", "-in", key, "-pubout")
    assert manage(site, "private_key", "key", algo=algo, passphrase="pw") == {"passphrase": True}
    for encoding in ("der", "pkcs12", "pem"):
        assert manage(site, "private_key", "key", algo=algo, passphrase="pw", encoding=encoding) == {
            "encoding": encoding
        }
    assert openssl("pkey", "-in", key, "-pubout", "-passin", "pass:pw") == public


def test_a_key_that_cannot_be_read_is_kept(site):
    manage(site, "private_key", "file", algo="ec", passphrase="pw")
    before = site.snapshot()
    assert "cannot decrypt" in failure(site, "private_key", algo="ec", passphrase="other")
    assert "is encrypted" in failure(site, "private_key", algo="ec")
    assert site.snapshot() == before
    assert manage(site, "private_key", "file", algo="ec", overwrite=True)["passphrase"] is True


def test_an_authority_and_its_certificate(site):
    manage(site, "private_key", "ca.key", algo="ec")
    signer = {"signing_private_key": site.out / "ca.key"}
    manage(site, "certificate", "ca.crt", **signer, **AUTHORITY)
    manage(site, "private_key", "web.key", algo="ed25519")
    manage(site, "csr", "web.csr", private_key=site.out / "web.key", CN="web", subjectAltName="DNS:web.test")
    openssl("req", "-verify", "-in", site.out / "web.csr")
    wanted = signer | {"signing_cert": site.out / "ca.crt", "csr": site.out / "web.csr", "CN": "web"}
    manage(site, "certificate", "web.crt", **wanted)
    openssl("verify", "-CAfile", site.out / "ca.crt", "-verify_hostname", "web.test", site.out / "web.crt")
    for change, reported in [
        ({"O": "A, B"}, {"subject_name": "CN=web,O=A\\, B"}),
        ({"digest": "sha384"}, {"digest": "sha384"}),
        ({"noCheck": True}, {"extensions": {"added": ["OCSPNoCheck"], "changed": [], "removed": []}}),
        ({"serial_number": "DE:AD"}, {"serial_number": "DE:AD"}),
        ({"days_remaining": 400, "days_valid": 500}, {"expiration": True}),
        ({"not_after": "2999-01-01 00:00:00"}, {"not_after": "2999-01-01 00:00:00"}),
    ]:
        wanted |= change
        assert manage(site, "certificate", "web.crt", **wanted) == reported


@pytest.mark.parametrize(
    ("encoding", "reader"),
    [
        ("pem", ["storeutl", "-certs", "-text"]),
        ("pkcs7_pem", ["pkcs7", "-print_certs", "-in"]),
        ("pkcs7_der", ["pkcs7", "-inform", "der", "-print_certs", "-in"]),
        ("pkcs12", ["pkcs12", "-nokeys", "-passin", "pass:pw", "-in"]),
    ],
)
def test_a_new_encoding_keeps_the_certificate(site, signer, encoding, reader):
    wanted = signer | {"private_key": site.root / "own.key", "CN": "own", "pkcs12_passphrase": "pw"}
    manage(site, "certificate", "crt", encoding="der", **wanted)
    first = openssl("x509", "-inform", "der", "-in", site.out / "crt")
    manage(site, "certificate", "crt", encoding=encoding, append_certs=signer["signing_cert"], **wanted)
    shown = openssl(*reader, site.out / "crt")
    assert first in shown
    assert shown.count("BEGIN CERTIFICATE") == 2


@pytest.mark.parametrize(
    ("extension", "described", "shown", "read"),
    [
        ("basicConstraints", {"ca": True, "pathlen": 0}, "CA:TRUE, pathlen:0", {"ca": True, "pathlen": 0}),
        ("keyUsage", ["keyAgreement", "decipherOnly"], "Key Agreement, Decipher Only", {"decipherOnly": True}),
        ("extendedKeyUsage", "serverAuth, 1.2.3", "Server Authentication, 1.2.3", {"value": ["serverAuth", "1.2.3"]}),
        ("authorityKeyIdentifier", "keyid, issuer:always", "DirName:/CN=Test CA", {"issuer": ["dirName:CN=Test CA"]}),
        (
            "subjectAltName",
            ["DNS:*.bücher.test", {"ip": "::1"}, "URI:https://a.test:8/x"],
            "DNS:*.xn--bcher-kva.test, IP Address:0:0:0:0:0:0:0:1, URI:https://a.test:8/x",
            {"value": ["DNS:*.xn--bcher-kva.test", f"IP:{'0000:' * 7}0001", "URI:https://a.test:8/x"]},
        ),
        (
            "authorityInfoAccess",
            "OCSP;URI:http://o.test",
            "OCSP - URI:http://o.test",
            {"value": [{"OCSP": "http://o.test"}]},
        ),
        ("crlDistributionPoints", [{"fullname": "URI:http://c.test", "reasons": ["superseded"]}], "Superseded", {}),
        ("certificatePolicies", {"1.2.3": ["http://p.test", {"text": "Hello"}]}, "Explicit Text: Hello", {}),
        ("nameConstraints", {"excluded": ["IP:10.0.0.0/8"]}, "IP:10.0.0.0/255.0.0.0", {"excluded": ["IP:10.0.0.0/8"]}),
        ("policyConstraints", "inhibitPolicyMapping:200", "Policy Mapping:200", {"inhibitPolicyMapping": 200}),
        ("tlsfeature", "status_request_v2", "status_request_v2", {"value": ["status_request_v2"]}),
        ("nsCertType", "server", "SSL Server", {"value": ["server"]}),
    ],
)
def test_extensions(site, signer, extension, described, shown, read):
    file = site.out / "crt"
    site.call(
        "x509.create_certificate", path=file, public_key=site.root / "own.key", **signer, **{extension: described}
    )
    assert shown in openssl("x509", "-text", "-in", file)
    assert site.call("x509.read_certificate", file)["extensions"][extension].items() >= read.items()


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        ({"keyUsage": "digitalSignatur"}, "Invalid keyUsage: 'digitalSignatur' is not one of"),
        ({"subjectAltName": "DNS:a b"}, "'a b' is not a domain name"),
        ({"C": False}, "Put it in quotes"),
        ({"signing_cert": "/missing"}, "There is no file /missing"),
        ({"signing_policy": "missing"}, "There is no signing policy 'missing'"),
    ],
)
def test_mistakes_are_named(site, signer, mistake, complaint):
    assert complaint in failure(site, "certificate", private_key=site.root / "own.key", **signer | mistake)
    assert not (site.out / "file").exists()


def test_pkcs7_may_be_in_any_order(site, signer):
    wanted = signer | {"private_key": site.root / "own.key", "CN": "own"}
    manage(site, "certificate", "crt", **wanted)
    files = ["-certfile", signer["signing_cert"], "-certfile", site.out / "crt"]
    openssl("crl2pkcs7", "-nocrl", *files, "-out", site.out / "p7")
    assert manage(site, "certificate", "p7", encoding="pkcs7_pem", append_certs=signer["signing_cert"], **wanted) == {}


def test_a_revocation_list_is_numbered_and_keeps_its_dates(site, signer):
    manage(site, "certificate", "crt", private_key=site.root / "own.key", CN="own", serial_number=255, **signer)
    wanted = signer | {"extensions": {"cRLNumber": "auto"}}
    manage(site, "crl", "crl", revoked=[{"serial_number": "01", "revocation_date": "2001-01-01 00:00:00"}], **wanted)
    revoked = [{"serial_number": 1}, {"certificate": site.out / "crt", "reason": "keyCompromise"}]
    changes = manage(site, "crl", "crl", revoked=revoked, **wanted)
    assert changes == {"revocations": {"added": ["FF"], "changed": [], "removed": []}}
    assert "Key Compromise" in openssl("crl", "-CAfile", signer["signing_cert"], "-text", "-in", site.out / "crl")
    read = site.call("x509.read_crl", site.out / "crl")
    assert read["extensions"]["cRLNumber"]["value"] == 2
    assert read["revoked_certificates"]["01"]["revocation_date"] == "2001-01-01 00:00:00"


def test_the_file_is_reported_as_a_state_of_its_own(site):
    manage(site, "private_key", "key", algo="ec")
    results = site.call("state.single", "x509.private_key_managed", name=site.out / "key", algo="ec", mode="0440")
    assert {tag.split("_|-")[0]: result["changes"] for tag, result in results.items()} == {
        "x509": {},
        "file": {"mode": "0440"},
    }


def test_pem_on_one_line_is_put_right(site, signer):
    text = (site.root / "ca.crt").read_text()
    site.converge("x509.pem_managed", site.out / "crt", text=text.replace("\n", " "))
    assert (site.out / "crt").read_text() == text


def test_another_minion_signs_within_its_policy(fleet):
    signer = make_authority(fleet.root)
    policy = signer | {"minions": "web*", "O": "Ours", "basicConstraints": "CA:false", "days_valid": 100}
    fleet.master = fleet.add_master(peer={".*": ["x509.sign_remote_certificate"]}).start()
    authority = fleet.add_minion("ca", x509_signing_policies={"web": policy})
    _, web, other = fleet.join(authority, fleet.add_minion("web1"), fleet.add_minion("other"))
    file, copies = fleet.root / "web.crt", fleet.root / "copies"
    copies.mkdir()
    request = ["state.single", "x509.certificate_managed", str(file), "ca_server=ca", "signing_policy=web", "CN=web1"]
    request += [f"private_key={fleet.root}/own.key", "O=Theirs", "basicConstraints=CA:true", f"copypath={copies}"]

    assert "not permitted" in str(other.call(*request))
    assert "has been created" in str(web.call(*request))
    assert not any(result["changes"] for result in web.call(*request).values())
    openssl("verify", "-CAfile", signer["signing_cert"], file)
    shown = openssl("x509", "-text", "-in", file)
    assert "O = Ours, CN = web1" in shown
    assert "CA:FALSE" in shown
    assert not list(copies.iterdir())
    assert "signing_private_key" not in web.call("x509.get_signing_policy", "web", "ca_server=ca")
