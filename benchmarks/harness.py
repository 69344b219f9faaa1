"""What the benchmarks share: their options, their cluster and their stopwatch."""

import argparse
import compileall
import http.client
import json
import ssl
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks import cluster
from tests.live import programs
from tests.live.plane import ControlPlane
from tests.terminal import Terminal
from ullage.sources.access import Access
from ullage.sources.kube.transport import is_loopback

COMPLETE = r"[\d,]+ nodes +[\d,]+ pods"


def parser(description):
    options = argparse.ArgumentParser(description=description)
    options.add_argument(
        "--kubeconfig", help="a throwaway cluster on loopback, shaped like the one that is otherwise built"
    )
    options.add_argument("--nodes", type=int, default=1000)
    options.add_argument("--pods", type=int, default=30000)
    options.add_argument("--runs", type=int, default=5)
    return options


@contextmanager
def running_cluster(arguments):
    """Gives a kubeconfig and a scratch folder."""
    programs.install()
    for package in ("ullage", "tui", "widgets"):
        compileall.compile_dir(package, quiet=1)  # As an installer does.
    with ExitStack() as stack:
        home, kubeconfig = Path(stack.enter_context(tempfile.TemporaryDirectory())), arguments.kubeconfig
        if not kubeconfig:
            plane = ControlPlane(home)
            stack.callback(plane.processes.kill)
            cluster.start(plane, arguments.nodes, arguments.pods)
            kubeconfig = plane.kubeconfig
        yield kubeconfig, home


def connect(kubeconfig):
    """One kept-alive connection, light enough to leave the cores to what is measured."""
    context = Access(kubeconfig).resolve()
    if not is_loopback(context.cluster.server):
        sys.exit("The benchmark writes to its cluster, so it runs only on one on loopback.")
    tls = ssl.create_default_context(cafile=context.cluster.certificate_authority)
    link = http.client.HTTPSConnection(context.cluster.server.removeprefix("https://"), context=tls)

    def call(method, path, body=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {context.user.token}", "Content-Type": kind}
        link.request(method, path, body and json.dumps(body), headers)
        reply = link.getresponse()
        assert reply.status < 300, reply.read()
        return json.load(reply)

    return call


def appearance(command, pattern):
    with Terminal(command) as terminal:
        return terminal.wait_for(pattern, 600) - terminal.started
