"""Tokens, TLS, identities and quotas."""

import re
import threading
from types import SimpleNamespace

import grpc
import numpy as np
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc

import tensorwire as tw
from support.harness import MIB, Server, cpus, eventually, refusal, typed
from tensorwire import errors
from tensorwire_api.v1 import service_pb2 as pb
from tensorwire_api.v1 import service_pb2_grpc, session_pb2
from tensorwire_api.wire.addresses import parse_address
from tensorwire_server.security import Security, read_tokens

TOKENS = "alice s3cret-a\nbob s3cret-b\nalice s3cret-a2\n"


def bearer(token):
    return [("authorization", f"Bearer {token}")]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, ca, other = tmp_path_factory.mktemp("secrets"), trustme.CA(), trustme.CA()
    blobs = {"ca": ca.cert_pem, "other_ca": other.cert_pem}
    for name, cert in {
        "server": ca.issue_cert("127.0.0.1"),
        "carol": ca.issue_cert("carol.example", common_name="carol"),
        "dave": ca.issue_cert("dave.example"),
        "stranger": other.issue_cert("carol.example", common_name="carol"),
    }.items():
        blobs |= {name: cert.cert_chain_pems[0], f"{name}_key": cert.private_key_pem}
    for name, blob in blobs.items():
        blob.write_to_path(folder / name)
    (folder / "tokens").write_text(TOKENS)
    return SimpleNamespace(**{path.name: path for path in folder.iterdir()})


@pytest.fixture(scope="module")
def team(files):
    server = Server("--token-file", files.tokens, "--quota", "4MiB", *cpus(2))
    yield server
    assert "s3cret" not in server.log
    server.stop()


@pytest.mark.parametrize("token", [None, "s3cret-", "s3cret-ab", "alice"])
def test_a_missing_or_wrong_token_is_refused_everywhere_but_health(team, token):
    with pytest.raises(errors.AuthenticationError):
        tw.connect(team.address, token=token)
    metadata = token and bearer(token)
    for call in (
        lambda: team.stub.ListOps(pb.ListOpsRequest(), metadata=metadata),
        lambda: team.stub.Upload(iter([]), metadata=metadata),
        lambda: next(team.stub.Download(pb.DownloadRequest(name="a"), metadata=metadata)),
    ):
        with pytest.raises(errors.AuthenticationError), typed():
            call()
    assert team.health() == "SERVING"


@pytest.mark.parametrize("token", ["s3cret-a\r\n", " Bearer s3cret-a"])
def test_a_token_is_read_as_people_paste_it(team, monkeypatch, token):
    monkeypatch.setenv("TENSORWIRE_TOKEN", token)
    tw.connect(team.address).close()


def test_a_token_that_cannot_be_a_header_is_refused_without_showing_it(team):
    with pytest.raises(errors.InvalidValueError) as caught:
        tw.connect(team.address, token="s3cret\nx-injected: 1")
    assert "s3cret" not in str(caught.value)


def test_identities_see_nothing_of_each_other(team):
    with tw.connect(team.address, token="s3cret-a") as alice:
        x = tw.ones(1)
        tw.publish("plans", x)
        with tw.connect(team.address, token="s3cret-b"):
            with pytest.raises(errors.NotFoundError, match=r"no tensor is named 'plan'$"):
                tw.lookup("plan")
            tw.publish("plans", tw.zeros(1))
        with tw.connect(team.address, token="s3cret-a2"):
            assert float(tw.lookup("plans")[0]) == 1

        def attempts(session):
            place = pb.SessionTensor(session=session, id=x._id)
            resume = session_pb2.SessionRequest(open={"protocol_version": 1, "session": session})
            for method, request in [
                (team.stub.Session, iter([resume])),
                (team.stub.Download, pb.DownloadRequest(session_tensor=place)),
                (team.stub.Upload, iter([pb.UploadRequest(session_tensor=place)])),
                (team.stub.CloseSession, pb.CloseSessionRequest(session=session)),
            ]:
                with pytest.raises(errors.SessionLostError) as caught, typed():
                    next(method(request, metadata=bearer("s3cret-b")))
                yield str(caught.value)

        assert list(attempts(alice._id)) == list(attempts("no such session"))
        assert float(x[0]) == 1
    for token in "s3cret-a", "s3cret-b":
        team.stub.DeleteTensor(pb.DeleteTensorRequest(name="plans"), metadata=bearer(token))


def test_a_quota_counts_every_copy_and_session_of_one_identity_alone(team):
    def megabytes(count):
        x = tw.zeros(count * MIB, dtype="uint8")
        tw.synchronize(x)
        return x

    with tw.connect(team.address, token="s3cret-a"):
        x = megabytes(2)
        tw.synchronize(x.sync("cpu:1"))
        with tw.connect(team.address, token="s3cret-b"):
            megabytes(4)
        with tw.connect(team.address, token="s3cret-a2"):
            with pytest.raises(
                errors.AllocationError, match="your quota, where 4194304 of 4194304"
            ):
                megabytes(1)
            with pytest.raises(errors.AllocationError):
                tw.asarray(np.zeros(MIB))
            x.release("cpu:1")
            megabytes(2)


def test_a_quota_counts_an_upload_that_is_under_way(team):
    finish = threading.Event()

    def upload():
        yield pb.UploadRequest(tensor=pb.NewTensor(name="u", dtype="uint8", shape=[4 * MIB]))
        finish.wait(30)

    with tw.connect(team.address, token="s3cret-a") as session:
        call = team.stub.Upload.future(upload(), metadata=bearer("s3cret-a"))
        eventually(lambda: session.devices()[0].memory_used == 4 * MIB)
        with pytest.raises(errors.AllocationError):
            float(tw.ones(()))
        finish.set()
        assert call.exception()
        assert float(tw.ones(())) == 1


def test_cpu_devices_together_stay_inside_the_containers_memory(start_server, tmp_path):
    (tmp_path / "max").write_text(f"{10 * MIB}\n")
    cgroup = f"import tensorwire_server.backends.cpu as c; c._CGROUP_LIMITS = ['{tmp_path}/max']"
    with tw.connect(start_server(*cpus(2), prelude=cgroup).address) as session:
        assert session.devices()[0].memory_total == 8 * MIB
        with pytest.raises(errors.AllocationError, match="the host"):
            tw.synchronize(tw.zeros(5 * MIB, dtype="uint8").sync("cpu:1"))


@pytest.mark.slow
def test_tls_with_tokens_and_a_plain_listener_for_health(start_server, files):
    tls = "--tls-cert", files.server, "--tls-key", files.server_key
    server = start_server(*tls, "--token-file", files.tokens, "--health-listen", "127.0.0.1:0")
    with tw.connect(server.address, token="s3cret-a", tls_ca=files.ca):
        assert np.asarray(tw.asarray(np.ones(MIB))).all()
    with pytest.raises(errors.UnavailableError, match="if it uses TLS, pass tls_ca"):
        tw.connect(server.address, token="s3cret-a")
    with pytest.raises(errors.UnavailableError, match="check tls_ca"):
        tw.connect(server.address, token="s3cret-a", tls_ca=files.other_ca)
    for _ in range(8):  # gRPC reports either this or, by chance, that nothing listens on ::1
        with pytest.raises(errors.UnavailableError, match="if it uses TLS, pass tls_ca"):
            tw.connect(server.address.replace("127.0.0.1", "localhost"), token="s3cret-a")
    with grpc.insecure_channel(re.search(r"health alone on (.+)", server.log)[1]) as probe:
        reply = health_pb2_grpc.HealthStub(probe).Check(health_pb2.HealthCheckRequest())
        assert reply.status == reply.SERVING
        with pytest.raises(grpc.RpcError, match="UNIMPLEMENTED"):
            service_pb2_grpc.TensorServiceStub(probe).ListOps(pb.ListOpsRequest())


def test_client_certificates_are_identities(start_server, files):
    tls = "--tls-cert", files.server, "--tls-key", files.server_key
    server = start_server(*tls, "--tls-client-ca", files.ca)

    def connect(name):
        cert, key = (name and getattr(files, name + each) for each in ("", "_key"))
        return tw.connect(server.address, tls_ca=files.ca, tls_cert=cert, tls_key=key)

    with connect("carol"):
        tw.publish("a", tw.ones(1))
    with connect("dave"), pytest.raises(errors.NotFoundError):
        tw.lookup("a")
    with connect("carol"):
        tw.lookup("a")
    for name in None, "stranger":
        with pytest.raises(errors.UnavailableError):
            connect(name)


def test_files_that_do_not_fit_are_named(files):
    assert "not a PEM certificate and its" in refusal(
        "--tls-cert", files.server, "--tls-key", files.carol_key
    )
    for settings, cause in [
        ({"tls_ca": files.tokens}, "tls_ca is not the path"),
        ({"tls_ca": files.ca.with_name("missing")}, "No such file"),
        ({"tls_cert": files.carol}, "both tls_cert and tls_key"),
        ({"tls_cert": files.carol, "tls_key": files.dave_key}, "tls_key is not the path"),
    ]:
        with pytest.raises(errors.InvalidValueError, match=cause):
            tw.connect("127.0.0.1:1", **settings)


def test_beyond_loopback_needs_both_tls_and_authentication(files):
    # The check alone, so that no test ever binds such an address.
    tls, everywhere = (files.server, files.server_key), parse_address("0.0.0.0:50051")
    for given in (None,) * 4, (files.tokens, None, None, None), (None, *tls, None):
        with pytest.raises(errors.InvalidValueError, match="or else --insecure"):
            Security(*given).require_safe(everywhere)
        Security(*given).require_safe(parse_address("[::1]:1"))
    Security(files.tokens, *tls, None).require_safe(everywhere)
    Security(None, *tls, files.ca).require_safe(everywhere)


@pytest.mark.parametrize(("flags", "starts"), [((), False), (("--insecure",), True)])
def test_the_server_applies_that_check_unless_told_not_to(start_server, flags, starts):
    as_if_remote = "from tensorwire_api.wire.addresses import Address; Address.is_local = False"
    if starts:
        assert start_server(*flags, prelude=as_if_remote).health() == "SERVING"
    else:
        with pytest.raises(AssertionError, match="or else --insecure"):
            start_server(*flags, prelude=as_if_remote)


def test_a_short_token_gets_a_warning_that_does_not_show_it(tmp_path, caplog):
    (tmp_path / "tokens").write_text(f"alice {'7f' * 16}\nbob s3cret\n")
    read_tokens(tmp_path / "tokens")
    assert caplog.messages == [f"{tmp_path / 'tokens'}, line 2: a token this short can be guessed"]


def test_a_token_file_is_read_as_people_save_it(files, tmp_path):
    messy = "\ufeff# team\r\n\r\n alice\ts3cret-a  # laptop\r\nbob  s3cret-b \r\nalice s3cret-a2"
    (tmp_path / "tokens").write_bytes(messy.encode())
    assert read_tokens(tmp_path / "tokens") == read_tokens(files.tokens)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"\ns3cret\n", "line 2: write `identity token`"),
        (b'alice "s3cret"', "no quotes"),
        (b"alice: s3cret", "no punctuation"),
        (b"alice s3cret\nbob s3cret", "line 2: another identity"),
        (b"Shared s3cret", "not `shared`"),
        (b"identity token\nalice s3cret", "line 1: this looks like a heading"),
        (b"# nobody", "has no line"),
        ("alice s3cret".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_bad_token_file_names_the_line_and_never_the_token(tmp_path, text, cause):
    (tmp_path / "tokens").write_bytes(text)
    with pytest.raises(errors.InvalidValueError, match=cause) as caught:
        read_tokens(tmp_path / "tokens")
    assert "s3cret" not in str(caught.value)
