"""The Compose file and the chart: a real server starts with their settings, moved to loopback."""

import base64
import json
import re
import shutil
import ssl
import stat
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
import pytest
import trustme
import yaml
from cryptography import x509
from grpc_health.v1 import health_pb2, health_pb2_grpc

import tensorwire as tw
from support.deployments import Loopback, client_settings, needs, output, run
from support.harness import ROOT, eventually, on_the_double
from support.watching import command
from tensorwire import errors
from tensorwire_server.app import DRAIN_SECONDS
from tensorwire_server.cli import serve

CHART = ROOT / "deploy/helm/tensorwire"
CREDENTIALS = ROOT / "deploy/credentials.sh"
DOCKERFILE = (ROOT / "Dockerfile").read_text()
IMAGE_SETTINGS = dict(re.findall(r"\b(TENSORWIRE_\w+)=(\S+)", DOCKERFILE))
VARIABLES = {f"TENSORWIRE_{each.name.upper()}" for each in serve.params}
pytestmark = needs("helm", "docker-compose", "openssl")


@pytest.fixture
def start_container(start_server, tmp_path):
    """Starts a server as the image would, with `tmp_path` for its root. Returns its ports."""

    def start(flags, variables, prelude=""):
        ports = Loopback()

        def moved(text):
            text = re.sub(r"(?:0\.0\.0\.0|127\.0\.0\.1):(\d+)", lambda m: ports[int(m[1])], text)
            return re.sub(r"(^|=)/", lambda m: f"{m[1]}{tmp_path}/", text)

        variables = IMAGE_SETTINGS | variables
        assert {name for name in variables if name.startswith("TENSORWIRE_")} <= VARIABLES
        variables = {name: moved(value) for name, value in variables.items() if value}
        flags = [*map(moved, flags), "--device", variables.pop("TENSORWIRE_DEVICE", "cpu:0")]
        start_server(*flags, listen=variables["TENSORWIRE_LISTEN"], prelude=prelude, **variables)
        return ports

    return start


def metrics(address):
    connection = HTTPConnection(address, timeout=10)
    connection.request("GET", "/metrics")
    with connection.getresponse() as reply:
        return reply.read().decode()


def names_of(certificate):
    extensions = x509.load_pem_x509_certificate(certificate).extensions
    names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    return {str(each.value) for each in names}


def test_credentials_are_private_and_a_second_run_keeps_them(tmp_path):
    folder = tmp_path / "it's $ecret"
    output(CREDENTIALS, folder, " GPU.example.com, 192.0.2.7", "2001:db8::7")
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    before = {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    assert {"gpu.example.com", "192.0.2.7", "2001:db8::7", "localhost"} < names_of(
        before["tls.crt"]
    )
    settings = client_settings(folder)
    assert settings["TENSORWIRE_TLS_CA"] == str(folder / "tls.crt")
    assert before["tokens"].decode() == f"admin {settings['TENSORWIRE_TOKEN']}\n"
    assert len(settings["TENSORWIRE_TOKEN"]) == 64

    output(CREDENTIALS, folder, "gpu.example.com")
    done = run(CREDENTIALS, folder, "other.example.com")
    assert (done.returncode, "is not for other.example.com" in done.stderr) == (1, True)
    assert {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()} == before


def test_credentials_take_in_the_files_of_an_earlier_release_or_of_the_owner(tmp_path):
    output(CREDENTIALS, tmp_path)
    files = {path.name: path.read_bytes() for path in (tmp_path / "server").iterdir()}
    shutil.rmtree(tmp_path / "server")
    for name, contents in files.items():
        (tmp_path / name).unlink()
        (tmp_path / name).write_bytes(contents)
    output(CREDENTIALS, tmp_path)
    assert {path.name: path.read_bytes() for path in (tmp_path / "server").iterdir()} == files
    assert all((tmp_path / name).samefile(tmp_path / "server" / name) for name in files)

    (tmp_path / "tokens").unlink()
    (tmp_path / "tokens").write_text("revoked 0123456789abcdef\n")
    assert "differ" in run(CREDENTIALS, tmp_path).stderr
    assert (tmp_path / "server/tokens").read_bytes() == files["tokens"]


@pytest.mark.parametrize("host", ["gpu:50051", "grpc://gpu:1", "$(id)", "a=b", "300.1.1.1"])
def test_credentials_refuse_what_is_no_host(tmp_path, host):
    done = run(CREDENTIALS, tmp_path, host)
    assert (done.returncode, host in done.stderr) == (1, True)
    assert list(tmp_path.iterdir()) == []


def test_credentials_leave_a_folder_with_other_files_alone(tmp_path):
    (tmp_path / "notes").touch()
    assert "holds other files" in run(CREDENTIALS, tmp_path).stderr


@pytest.mark.parametrize(
    ("target", "profile"),
    [("serve-cpu", "cpu"), pytest.param("serve", "gpu", marks=pytest.mark.slow)],
)
@pytest.mark.slow
def test_make_serve_gives_a_server_that_needs_its_token(start_container, tmp_path, target, profile):
    clone = tmp_path / "clone"
    shutil.copytree(ROOT / "deploy", clone / "deploy", ignore=shutil.ignore_patterns("secrets"))
    asked = output("make", "-sf", ROOT / "Makefile", target, "COMPOSE=echo", cwd=clone)
    chosen = asked.partition(" up ")[0].split()
    config = output("docker-compose", *chosen, "config", cwd=clone, TENSORWIRE_QUOTA="1MiB")
    config = yaml.safe_load(config)
    assert list(config["services"]) == [profile]
    service = config["services"][profile]
    assert set(service["environment"]) <= VARIABLES
    assert int(service["stop_grace_period"].removesuffix("s")) > DRAIN_SECONDS
    for volume in service["volumes"]:
        mount = tmp_path / volume["target"][1:]
        mount.parent.mkdir(exist_ok=True)
        mount.symlink_to(volume["source"]) if volume["type"] == "bind" else mount.mkdir()

    ports = start_container(service["command"], service["environment"])
    api, scraped = service["ports"]
    assert scraped["host_ip"] == "127.0.0.1"
    settings = client_settings(clone / "deploy/secrets")
    assert settings["TENSORWIRE_ADDRESS"] == f"localhost:{api['published']}"
    address, ca = ports[api["target"]], settings["TENSORWIRE_TLS_CA"]
    with pytest.raises(errors.AuthenticationError):
        tw.connect(address, tls_ca=ca)
    with tw.connect(address, tls_ca=ca, token=settings["TENSORWIRE_TOKEN"]) as session:
        session.save("x.npy", tw.ones(3))
        with pytest.raises(errors.AllocationError):
            float(tw.ones(2**20).sum())
        with (clone / "deploy/secrets/tokens").open("a") as tokens:
            tokens.write("alice 0123456789abcdef\n")
        eventually(
            lambda: (
                command("ls", "--address", address, "--tls-ca", ca, "--token", "0123456789abcdef")[
                    0
                ]
                == 0
            )
        )
        assert session.files() == ["x.npy"]
    assert "recreate" not in asked
    assert (tmp_path / "data/admin/x.npy").exists()
    assert "tensorwire_" in metrics(ports[scraped["target"]])


def test_compose_with_no_profile_starts_the_gpu_alone():
    assert output("docker-compose", "-f", "deploy/compose.yaml", "config", "--services") == "gpu\n"


@pytest.mark.parametrize(
    ("variables", "extra"), [({}, "cuda12"), ({"TENSORWIRE_CUDA": "13"}, "cuda13")]
)
def test_compose_builds_for_either_cuda(variables, extra):
    config = yaml.safe_load(
        output("docker-compose", "-f", "deploy/compose.yaml", "config", **variables)
    )
    service = config["services"]["gpu"]
    assert (service["build"]["args"], service["image"]) == ({"EXTRA": extra}, f"tensorwire:{extra}")


@pytest.mark.parametrize("major", ["12", "13"])
def test_the_image_pins_the_toolkit_of_its_cuda(tmp_path, major):
    step = re.search(r"^RUN (if .*?esac)", DOCKERFILE, re.DOTALL | re.MULTILINE)[1]
    shutil.copy(ROOT / "constraints.txt", tmp_path)
    asked = output(
        "sh", "-c", f'pip() {{ echo "$@"; }}; {step}', cwd=tmp_path, EXTRA=f"cuda{major}"
    )
    assert f"-c constraints.txt cupy-cuda{major}x[ctk]==14" in asked
    assert f"\ncuda-toolkit=={major}." in (tmp_path / "constraints.txt").read_text()


def render(*options, **environment):
    """The chart's objects, by kind and name."""
    text = output("helm", "template", "tensorwire", CHART, "-n", "team", *options, **environment)
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(text)}


def secrets_of(objects):
    return {
        name: {key: base64.b64decode(value) for key, value in each["data"].items()}
        for (kind, name), each in objects.items()
        if kind == "Secret"
    }


@pytest.fixture
def start_pod(start_container, tmp_path):
    """Does what the kubelet would: mounts the volumes, starts the server, and probes it."""

    def start(objects, secrets):
        spec = objects["StatefulSet", "tensorwire"]["spec"]
        pod = spec["template"]["spec"]
        (container,) = pod["containers"]
        volumes = {each["name"]: each for each in pod["volumes"]}
        volumes |= {each["metadata"]["name"]: {} for each in spec.get("volumeClaimTemplates", [])}
        for mount in container["volumeMounts"]:
            folder = tmp_path / mount["mountPath"][1:]
            folder.mkdir(parents=True)
            if secret := volumes[mount["name"]].get("secret"):
                data = secrets[secret["secretName"]]
                for item in secret.get("items") or [{"key": key, "path": key} for key in data]:
                    (folder / item["path"]).write_bytes(data[item["key"]])

        gpus = container["resources"].get("limits", {}).get("nvidia.com/gpu")
        if gpus:
            pytest.importorskip("cupy")
        variables = {each["name"]: each["value"] for each in container["env"]}
        ports = start_container(container["args"], variables, on_the_double() if gpus else "")
        for kind in "startup", "readiness", "liveness":
            probe = container[f"{kind}Probe"]["grpc"]
            assert f"--health-listen=0.0.0.0:{probe['port']}" in container["args"]
            with grpc.insecure_channel(ports[probe["port"]], [("grpc.enable_http_proxy", 0)]) as to:
                request = health_pb2.HealthCheckRequest(service=probe.get("service"))
                reply = health_pb2_grpc.HealthStub(to).Check(request, timeout=30)
            assert reply.status == reply.SERVING
        named = {each["name"]: ports[each["containerPort"]] for each in container["ports"]}
        served = objects["Service", spec["serviceName"]]["spec"]["ports"]
        return {each["name"]: named[each["targetPort"]] for each in served}

    return start


@pytest.mark.slow
def test_the_default_chart_serves_a_gpu_with_secrets_of_its_own(start_pod, tmp_path):
    objects = render()
    secrets = secrets_of(objects)
    ports = start_pod(objects, secrets)
    ca = tmp_path / "etc/tensorwire/tls/ca.crt"
    token = secrets["tensorwire-tokens"]["token-admin"].decode()
    with pytest.raises(errors.AuthenticationError):
        tw.connect(ports["grpc"], tls_ca=ca)
    with tw.connect(ports["grpc"], tls_ca=ca, token=token) as session:
        assert [each.name for each in session.devices()] == ["cuda:0", "cpu:0"]
        session.save("x.npy", tw.asarray([1.0]))
    assert (tmp_path / "data/admin/x.npy").exists()
    assert "tensorwire_" in metrics(ports["metrics"])

    # As a client in the cluster would check it, by the pod's name.
    context = ssl.create_default_context(cafile=ca)
    context.set_alpn_protocols(["h2"])
    connection = HTTPConnection(ports["grpc"], timeout=10)
    connection.connect()
    context.wrap_socket(connection.sock, server_hostname="tensorwire-1.tensorwire.team.svc").close()


@pytest.mark.slow
def test_the_charts_probes_pass_with_client_certificates_on(start_pod, tmp_path):
    ca = trustme.CA()
    server, carol = ca.issue_cert("127.0.0.1"), ca.issue_cert("carol.example", common_name="carol")
    pair = {"tls.crt": server.cert_chain_pems[0], "tls.key": server.private_key_pem}
    secrets = {
        "server-tls": {name: blob.bytes() for name, blob in pair.items()},
        "team-ca": {"ca.crt": ca.cert_pem.bytes()},
    }
    objects = render("-f", CHART / "ci/own-secrets-values.yaml", "--set", "tokens.enabled=false")
    assert secrets_of(objects) == {}
    address = start_pod(objects, secrets)["grpc"]
    trusted, own = tmp_path / "etc/tensorwire/client-ca/ca.crt", tmp_path / "carol.pem"
    carol.private_key_and_cert_chain_pem.write_to_path(own)
    with pytest.raises(errors.UnavailableError):
        tw.connect(address, tls_ca=trusted, timeout=1)
    with tw.connect(address, tls_ca=trusted, tls_cert=own, tls_key=own) as session:
        assert [each.name for each in session.devices()] == ["cuda:0", "cuda:1", "cpu:0"]
        session.save("x.npy", tw.asarray([1.0]))
    assert (tmp_path / "data/carol/x.npy").exists()


@pytest.mark.slow
def test_the_chart_with_everything_off_serves_the_cpu(start_pod):
    ports = start_pod(render("-f", CHART / "ci/insecure-cpu-values.yaml"), {})
    assert list(ports) == ["grpc"]
    with tw.connect(ports["grpc"]) as session:
        assert [each.name for each in session.devices()] == ["cpu:0"]
        with pytest.raises(errors.PreconditionError, match="no --data-dir"):
            session.save("x.npy", tw.ones(1))


def test_a_pod_has_a_name_of_its_own_and_time_to_answer_and_to_stop():
    objects = render("-f", CHART / "ci/own-secrets-values.yaml")
    template = objects["StatefulSet", "tensorwire"]["spec"]["template"]
    service, pod = objects["Service", "tensorwire"]["spec"], template["spec"]
    (container,) = pod["containers"]
    assert service["clusterIP"] == "None"
    assert service["selector"].items() <= template["metadata"]["labels"].items()
    assert pod["enableServiceLinks"] is False
    assert pod["terminationGracePeriodSeconds"] > DRAIN_SECONDS
    assert f"\nUSER {pod['securityContext']['runAsUser']}:" in DOCKERFILE
    assert container["livenessProbe"]["timeoutSeconds"] >= 60
    assert container["image"] == "registry.example.com/tensorwire:20260101"
    assert container["resources"]["limits"] == {"memory": "64Gi", "nvidia.com/gpu": 2}


def test_a_pod_has_a_memory_limit_and_is_not_replaced_for_a_new_colleague():
    before, after = (
        render(*options)["StatefulSet", "tensorwire"]["spec"]["template"]
        for options in ((), ("--set", "tokens.identities={admin,bob},tls.extraHosts={gpu}"))
    )
    assert before == after
    assert before["spec"]["containers"][0]["resources"]["limits"]["memory"] == "16Gi"


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("tls.enabled=false", "or else insecure=true"),
        ("tokens.enabled=false", "or else insecure=true"),
        ("insecure=true,tls.enabled=false,tls.clientCaSecret=ca", "needs tls.enabled"),
        ("gpus=2", "gpus"),
        ("gpu.count=-1", "count"),
        ("persistence.size=20GB", "size"),
        ("tokens.identities={ann lee}", "identities"),
        ("tokens.identities={Shared}", "identities"),
    ],
)
def test_the_chart_refuses_values_that_cannot_work(value, cause):
    done = run("helm", "template", CHART, "--set", value)
    assert (done.returncode, cause in done.stderr) == (1, True)


@pytest.mark.slow
def test_an_upgrade_keeps_the_secrets_that_the_chart_made(tmp_path):
    installed = render()
    kinds = {"v1": ["Secret", "Service"], "apps/v1": ["StatefulSet"]}
    apps = {"groupVersion": "apps/v1", "version": "v1"}
    pages = {
        "/version": {"major": "1", "minor": "33", "gitVersion": "v1.33.0"},
        "/api": {"versions": ["v1"]},
        "/apis": {"groups": [{"name": "apps", "versions": [apps], "preferredVersion": apps}]},
    }
    for version, names in kinds.items():
        listed = [{"name": f"{kind.lower()}s", "kind": kind, "namespaced": True} for kind in names]
        path = f"/apis/{version}" if "/" in version else f"/api/{version}"
        pages[path] = {"groupVersion": version, "resources": listed}
    for name in secrets_of(installed):
        pages[f"/api/v1/namespaces/team/secrets/{name}"] = installed["Secret", name]

    class Cluster(BaseHTTPRequestHandler):
        def do_GET(self):
            page = pages.get(self.path.partition("?")[0])
            self.send_response(200 if page else 404)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(page or {}).encode())

    def upgraded(values):
        options = "--dry-run=server", "--is-upgrade", "--disable-openapi-validation"
        home = {"HOME": str(tmp_path), "KUBECONFIG": str(tmp_path / "none")}
        address = f"http://127.0.0.1:{cluster.server_port}"
        return secrets_of(render(*options, "--kube-apiserver", address, "--set", values, **home))

    with ThreadingHTTPServer(("127.0.0.1", 0), Cluster) as cluster:
        threading.Thread(target=cluster.serve_forever, daemon=True).start()
        try:
            grown = upgraded("replicaCount=3,tokens.identities={admin,bob}")
            renamed = upgraded("tls.extraHosts={gpu.example.com,192.0.2.7}")
        finally:
            cluster.shutdown()
    before = secrets_of(installed)
    assert grown["tensorwire-tls"] == before["tensorwire-tls"]
    tokens = grown["tensorwire-tokens"]
    assert (
        tokens["tokens"]
        == before["tensorwire-tokens"]["tokens"] + b"bob %s\n" % tokens["token-bob"]
    )
    assert renamed["tensorwire-tokens"] == before["tensorwire-tokens"]
    assert {"gpu.example.com", "192.0.2.7"} < names_of(renamed["tensorwire-tls"]["tls.crt"])
