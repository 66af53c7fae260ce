"""Credentials that change under a running server, and what an operator can end."""

import codecs
import itertools
import os
import signal
import threading
from datetime import UTC, datetime, timedelta

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from grpc_reflection.v1alpha import reflection_pb2

import tensorwire as tw
from support.harness import eventually, typed
from support.watching import Scrape, command
from tensorwire import errors
from tensorwire_api.v1 import service_pb2 as pb
from tensorwire_server import processors
from tensorwire_server.security import Security

ROOT, ALICE, BOB = (f"{name}-0123456789abcdef" for name in ("root", "alice", "bob"))


def after_log(server, text, change):
    before = server.log.count(text)
    change()
    eventually(lambda: server.log.count(text) > before)


@pytest.mark.slow
def test_tokens_are_added_and_revoked_and_a_bad_file_changes_nothing(start_server, tmp_path):
    (tokens := tmp_path / "tokens").write_text(f"alice {ALICE}\nalice {ROOT}\n")
    server = start_server("--token-file", tokens)
    revoked = tw.connect(server.address, token=ROOT)
    lost = tw.ones(1000)
    with tw.connect(server.address, token=ALICE):
        x = tw.ones(())
        for bad in tokens.unlink, tokens.touch, lambda: tokens.write_text(f"bob: {BOB}"):
            after_log(server, "the old one stays in force", bad)
        assert "tokens, line 1: write `identity token`" in server.log
        assert float(lost[0]) == 1

        (tmp_path / "new").write_text(f"alice {ALICE}\nbob {BOB}\n")
        after_log(server, "reloaded", lambda: (tmp_path / "new").replace(tokens))
        tw.connect(server.address, token=BOB).close()
        eventually(lambda: x.device.session.devices()[0].memory_used == 8)
        with pytest.raises(errors.AuthenticationError, match="no longer accepts"):
            lost.numpy()
        with pytest.raises(errors.AuthenticationError):
            tw.connect(server.address, token=ROOT)
        after_log(server, "reloaded", lambda: server.process.send_signal(signal.SIGHUP))
        assert float(x + 1) == 2
    revoked.close()
    assert "0123456789abcdef" not in server.log


def issue(folder, days=100):
    """Put a certificate from a new CA in the folder, as Kubernetes does: by swapping one link."""
    ca, version = trustme.CA(), folder / os.urandom(4).hex()
    end = datetime.now(UTC).replace(microsecond=0) + timedelta(days)
    version.mkdir()
    ca.issue_cert("127.0.0.1", not_after=end).private_key_and_cert_chain_pem.write_to_path(
        version / "tls.pem"
    )
    ca.cert_pem.write_to_path(version / "ca.pem")
    (folder / "next").symlink_to(version)
    (folder / "next").replace(folder / "data")
    return version / "ca.pem", end.timestamp()


@pytest.mark.slow
def test_a_certificate_is_renewed_under_an_open_session(start_server, tmp_path):
    pem = tmp_path / "data/tls.pem"
    _, end = issue(tmp_path, -1)
    server = start_server("--tls-cert", pem, "--tls-key", pem, "--metrics-listen", "127.0.0.1:0")
    assert "ERROR the certificate of --tls-cert expired on" in server.log
    assert Scrape(server)("certificate_expiry_timestamp_seconds") == end

    first, _ = issue(tmp_path, 10)
    eventually(lambda: "WARNING the certificate of --tls-cert expires on" in server.log)
    with tw.connect(server.address, tls_ca=first):
        x = tw.ones(())
        after_log(
            server, "in force: the certificate of --tls-cert expired", lambda: issue(tmp_path, -1)
        )
        after_log(server, "in force: --tls-cert and --tls-key are not", lambda: pem.write_text("x"))
        tw.connect(server.address, tls_ca=first).close()
        second, end = issue(tmp_path)
        eventually(lambda: Scrape(server)("certificate_expiry_timestamp_seconds") == end)
        tw.connect(server.address, tls_ca=second).close()
        with pytest.raises(errors.UnavailableError):
            tw.connect(server.address, tls_ca=first)
        assert float(x + 1) == 2


def test_pem_files_may_start_with_a_byte_order_mark(start_server, tmp_path):
    ca, _ = issue(tmp_path)
    for path in ca, (pem := tmp_path / "data/tls.pem"):
        path.write_bytes(codecs.BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n"))
    server = start_server("--tls-cert", pem, "--tls-key", pem, "--tls-client-ca", ca)
    tw.connect(server.address, tls_ca=ca, tls_cert=pem, tls_key=pem).close()


@pytest.mark.parametrize(
    ("key", "name"),
    [
        (ed25519.Ed25519PrivateKey.generate(), "Ed25519"),
        (ec.generate_private_key(ec.SECP521R1()), "P-521"),
    ],
)
def test_a_key_that_grpc_cannot_use_is_named(tmp_path, key, name):
    now, nobody = datetime.now(UTC), x509.Name([])
    builder = x509.CertificateBuilder(nobody, nobody, key.public_key(), 1, now, now + timedelta(1))
    cert = builder.sign(key, None if name == "Ed25519" else hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    (path := tmp_path / "tls.pem").write_bytes(cert.public_bytes(pem) + secret)
    with pytest.raises(errors.InvalidValueError, match=f"is {name}, which gRPC cannot use"):
        Security(None, path, path, None)


def test_one_identity_cannot_take_every_slot_and_an_operator_frees_what_it_holds(
    start_server, tmp_path
):
    (tokens := tmp_path / "tokens").write_text(f"root {ROOT}\nalice {ALICE}\nbob {BOB}\n")
    server = start_server(
        "--token-file", tokens, "--operator", "root", "--sessions-per-identity", 1
    )

    def run(token, *arguments):
        return command(*arguments, "--address", server.address, "--token", token)

    session = tw.connect(server.address, token=ALICE)
    tw.publish("a", x := tw.ones(100))
    with pytest.raises(errors.LimitError, match="--sessions-per-identity"):
        tw.connect(server.address, token=ALICE)
    with tw.connect(server.address, token=BOB) as bob:
        for arguments in ("kill", 1), ("rm", "--all", "--identity", "alice"):
            code, _, said = run(BOB, *arguments)
            assert (code, "--operator" in said) == (1, True)
        assert run(ROOT, "kill", 1) == (0, "", "")
        with pytest.raises(errors.SessionLostError, match="root ended it"):
            x.numpy()
        assert run(ROOT, "rm", "--all", "--identity", "alice") == (0, "names removed: 1\n", "")
        assert bob.devices()[0].memory_used == 0
    session.close()
    tw.connect(server.address, token=ALICE).close()

    def upload(token):
        header = pb.UploadRequest(tensor=pb.NewTensor(name="u", shape=[1]))
        messages = itertools.chain([header], iter(finish.wait, True))
        return server.stub.Upload.future(messages, metadata=[("authorization", f"Bearer {token}")])

    finish = threading.Event()
    try:
        calls = [upload(ALICE) for _ in range(40)]
        eventually(lambda: sum(call.done() for call in calls) == 40 - 34)
        with pytest.raises(errors.LimitError, match="--sessions-per-identity"), typed():
            next(call for call in calls if call.done()).result()
        tw.connect(server.address, token=BOB).close()
    finally:
        finish.set()


def test_a_size_with_no_unit_says_what_it_was_taken_for(start_server):
    assert "--memory-limit is 40 bytes" in start_server("--memory-limit", 40).log


def test_reflection_answers_under_its_stable_name_too(server):
    ask = server.channel.stream_stream("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo")
    (reply,) = ask(
        iter([reflection_pb2.ServerReflectionRequest(list_services="").SerializeToString()])
    )
    assert b"tensorwire.v1.TensorService" in reply


@pytest.mark.parametrize(
    ("texts", "cores"),
    [(["max 100000"], 8), (["150000 100000"], 2), (["-1", "100000"], 8), (["50000", "100000"], 1)],
)
def test_threads_keep_to_a_containers_cpu_quota(monkeypatch, tmp_path, texts, cores):
    files = [tmp_path / str(number) for number in range(len(texts))]
    for file, text in zip(files, texts, strict=True):
        file.write_text(text + "\n")
    monkeypatch.setattr(processors, "_CGROUP_QUOTAS", [files])
    monkeypatch.setattr(processors, "_visible", lambda: 8)
    monkeypatch.setattr(os, "environ", {})
    processors.limit_blas()
    assert (processors.count(), os.environ.get("OMP_NUM_THREADS", "8")) == (cores, str(cores))
