"""Looking at a server as its operator does: its metrics, its JSON log and the command."""

import json
import re
import subprocess
import sys
import urllib.request

import trustme
from prometheus_client.parser import text_string_to_metric_families

from support.harness import clean_environment

ROOT_TOKEN, BOB_TOKEN = "root-0123456789abcdef", "bob-0123456789abcdef"
#: Markup to rich, and a quote and a backslash to Prometheus and JSON.
BOB = '[/b]:cat:"\\bob'
WATCHED = ("--metrics-listen", "127.0.0.1:0", "--log-format", "json")


def team_flags(folder):
    """Two identities, of which root is an operator."""
    (folder / "tokens").write_text(f"root {ROOT_TOKEN}\n{BOB} {BOB_TOKEN}\n")
    return "--token-file", folder / "tokens", "--operator", "root"


class Authority:
    """A CA, whose certificate is in the file `ca`."""

    def __init__(self, folder):
        self._folder, self._ca, self.ca = folder, trustme.CA(), folder / "ca.pem"
        self._ca.cert_pem.write_to_path(self.ca)

    def issue(self, name):
        """One file with a certificate for loopback and its key."""
        path = self._folder / f"{name}.pem"
        cert = self._ca.issue_cert("127.0.0.1", common_name=name)
        cert.private_key_and_cert_chain_pem.write_to_path(path)
        return path

    def server_flags(self):
        pem = self.issue("server")
        return "--tls-cert", pem, "--tls-key", pem, "--tls-client-ca", self.ca


def metrics_url(server):
    return re.search(r"metrics on (\S+/metrics)", server.log)[1]


def exposition(server):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(metrics_url(server), timeout=30) as reply:
        return reply.read().decode()


class Scrape:
    """The samples at one moment. Calling it sums those of a name that have these labels."""

    def __init__(self, server):
        families = text_string_to_metric_families(exposition(server))
        self.samples = [sample for family in families for sample in family.samples]

    def __call__(self, name, **labels):
        named = (each for each in self.samples if each.name == f"tensorwire_{name}")
        return sum(each.value for each in named if labels.items() <= each.labels.items())


def records(server, **fields):
    """The JSON log's records that have these fields. Every line must parse."""
    lines = server.log.split("\n")[:-1]
    return [each for each in map(json.loads, lines) if fields.items() <= each.items()]


def command_line(*arguments):
    return [sys.executable, "-m", "tensorwire_cli", *map(str, arguments)]


def command(*arguments, **environment):
    """Run `tensorwire`, and return its exit code, output and errors."""
    done = subprocess.run(
        command_line(*arguments),
        capture_output=True,
        text=True,
        timeout=60,
        env=clean_environment(**{name: str(value) for name, value in environment.items()}),
    )
    return done.returncode, done.stdout, done.stderr
