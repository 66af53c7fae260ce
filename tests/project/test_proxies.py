"""Through a real nginx on loopback: with the manual's settings, and with its defaults."""

import contextlib
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorwire as tw
from support.deployments import Loopback, needs
from support.harness import MIB, ROOT, eventually
from support.watching import Authority, command
from tensorwire import errors
from tensorwire_api.wire.addresses import parse_address
from tensorwire_api.wire.channels import with_tls_hint

MANUALS = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/proxies.md").read_text(), re.DOTALL)[1]
DEFAULTS = "server { listen 443; http2 on; location / { grpc_pass grpc://127.0.0.1:50051; } }"


@pytest.fixture
def start_nginx(server, tmp_path):
    """Starts one with a `server` block, in front of the `server`, and returns its address."""

    def start(block):
        address = Loopback()[443]
        block = block.replace("listen 443", f"listen {address}")
        user = "user root;" * (os.getuid() == 0)  # or it looks for a group that Debian lacks
        folders = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
        scratch = "".join(f"{name}_temp_path {tmp_path}/{name};" for name in folders)
        (tmp_path / "nginx.conf").write_text(
            f"{user} daemon off; master_process off; pid {tmp_path}/pid; events {{}} "
            f"http {{ {scratch} access_log {tmp_path}/access; "
            f"{block.replace('127.0.0.1:50051', server.address)} }}"
        )
        flags = "-p", tmp_path, "-c", tmp_path / "nginx.conf", "-e", tmp_path / "errors"
        stack.callback(stack.enter_context(subprocess.Popen(["nginx", *flags])).kill)
        eventually((tmp_path / "pid").exists)  # which it writes once it listens
        return address

    with contextlib.ExitStack() as stack:
        yield start


@pytest.mark.slow
@needs("nginx")
def test_the_manuals_settings_carry_everything_on_one_stream(server, start_nginx, tmp_path):
    authority = Authority(tmp_path)
    for name in "tls.crt", "tls.key":
        (tmp_path / name).symlink_to(authority.issue("proxy"))
    address, host = start_nginx(MANUALS), np.arange(4 * MIB)
    resumed = server.log.count("resumed")
    with tw.connect(f"https://{address}", tls_ca=authority.ca) as session:
        assert (tw.asarray(host).numpy() == host).all()
        assert all(int(tw.asarray(host[:100_000]).max()) == 99_999 for _ in range(10))
        with pytest.raises(errors.NotFoundError):
            tw.unpublish("\N{SNOWMAN}" * 256)
        endless = tw.while_loop(lambda x: x > 0, lambda x: x + 1, tw.ones(()))
        session.cancel()
        with pytest.raises(errors.CancelledError):
            float(endless)
    assert server.log.count("resumed") == resumed


@pytest.mark.slow
@needs("nginx")
def test_an_upload_past_the_default_size_backs_off_and_gives_the_last_status(start_nginx, tmp_path):
    with tw.connect(start_nginx(DEFAULTS)):
        with pytest.raises(errors.UnavailableError, match="upload failed 12 times") as caught:
            tw.asarray(np.ones(2 * MIB, "uint8"))
        assert "client_max_body_size" in str(caught.value)
        assert float(tw.ones(()) + 1) == 2
    assert (tmp_path / "access").read_text().count("/Upload") <= 12


@pytest.mark.slow
@needs("nginx")
def test_a_proxy_that_forbids_the_call_is_named_and_tls_is_not_blamed(start_nginx):
    address = start_nginx("server { listen 443; http2 on; return 403; }")
    with pytest.raises(errors.UnavailableError, match=r"proxy.*HTTP status 403") as caught:
        tw.connect(address)
    assert "tls" not in str(caught.value) + command("ls", "--address", address)[2]


def test_a_failure_to_reach_https_with_no_port_says_which_port_was_taken():
    failure = errors.UnavailableError("no answer")
    assert "add :443" in str(with_tls_hint(failure, parse_address("https://gpu.invalid"), "hint"))
    assert "443" not in str(with_tls_hint(failure, parse_address("https://gpu.invalid:1"), "hint"))


@pytest.mark.slow
@needs("nginx")
def test_the_status_is_named_however_the_error_page_and_its_headers_arrive(start_nginx):
    """Now and then gRPC reports such an answer without its status, or as a message."""
    address = start_nginx("server { listen 443; http2 on; return 403; }")

    def connect(_):
        with pytest.raises(errors.UnavailableError, match=r"proxy.*HTTP status 403"):
            tw.connect(address)

    with ThreadPoolExecutor(24) as pool:
        list(pool.map(connect, range(240)))
