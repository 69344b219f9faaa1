"""Finding Prometheus and logging in to it. The API server and Prometheus are real; what is between is a stand-in."""

import hashlib
import hmac
import threading
from urllib.parse import quote, unquote, urlsplit

import pytest
import trustme

from tests.live.gateway import Gateway, Request
from tests.live.plane import HOST
from tests.manifests import GI, manifest, node, pod

NAME = "app.kubernetes.io/name"
COMPONENT = "app.kubernetes.io/component"
QUERIER_HOST = "thanos-querier-openshift-monitoring.apps.test"
ROUTE_PATH = "/apis/route.openshift.io/v1/namespaces/openshift-monitoring/routes/thanos-querier"


@pytest.fixture
def nodes(plane, prometheus, ullage):
    plane.create(node("n"), pod("a/p", "n"))
    prometheus.container("a/p", 0.5, GI)
    return lambda *options: ullage("nodes", "-o", "json", *options)


@pytest.fixture
def front(prometheus, cleanup):
    return cleanup.enter_context(Gateway(prometheus.url))


def has_usage(answer):
    return answer.rows("nodes")["n"]["used"] == {"cpu": 0.5, "memory": GI}


def service(key, labels, port, port_name="http"):
    return manifest("Service", key, labels, spec={"clusterIP": "None", "ports": [{"name": port_name, "port": port}]})


def proxy_to(prometheus, path):
    """Return an interceptor that serves Prometheus at one path of the API server."""
    return lambda request: (
        request.path.startswith(f"{path}/api/")
        and request.forward(prometheus.url, "/prom" + request.path.removeprefix(path))
    )


def test_the_ways_in_which_servers_mark_a_reply(nodes, prometheus, front):
    def problems(edit):
        front.intercept = lambda request: request.forward(prometheus.url, request.path, edit)
        answer = nodes("--prometheus", f"{front.url}/prom")
        assert has_usage(answer)
        return answer.json["not_evaluated"]

    def with_nulls(reply):
        return reply | {"data": {"result": reply["data"]["result"] or None}, "warnings": None}

    assert problems(with_nulls) == []
    assert problems(lambda reply: reply | {"warnings": ["PromQL info: metric might not be a counter"]}) == []
    assert "storage nodes did not answer" in problems(lambda reply: reply | {"isPartial": True})[0]


def test_discovery_knows_the_common_charts(nodes, plane, gateway, prometheus):
    vm_cluster = {NAME: "victoria-metrics-cluster"}
    services = {
        "single:8428/proxy": service("a/single", {NAME: "victoria-metrics-single", "app": "server"}, 8428),
        "chart:8481/proxy/select/0/prometheus": service("a/chart", vm_cluster | {"app": "vmselect"}, 8481),
        "select:8481/proxy/select/0/prometheus": service("a/select", {NAME: "vmselect"}, 8481),
        "bitnami:9090/proxy": service("a/bitnami", {NAME: "thanos", COMPONENT: "query"}, 9090),
        "https:tls:9091/proxy": service("a/tls", {NAME: "thanos-query"}, 9091, "https"),
    }
    plane.create(*services.values())
    plane.create(service("a/storage", vm_cluster | {"app": "vmstorage"}, 8482))
    plane.create(service("a/compactor", {NAME: "thanos", COMPONENT: "compactor"}, 9090))
    for path in services:
        gateway.intercept = proxy_to(prometheus, f"/api/v1/namespaces/a/services/{path}")
        assert has_usage(nodes()), path
    assert not any("/compactor" in route or "/storage:" in route for route, *_ in gateway.seen)


def test_headers_go_through_the_proxy_and_only_the_tenant_goes_to_a_discovered_service(
    nodes, plane, gateway, prometheus
):
    def last_headers(*options):
        headers = ("X-Scope-OrgID: 7", "X-Key: hunter2", "Authorization: hunter2", "Impersonate-User: limited")
        assert has_usage(nodes(*options, *(f"--prometheus-header={header}" for header in headers)))
        sent = [headers for route, _, headers in gateway.seen if "/proxy/" in route][-1]
        assert (sent["Authorization"], sent["Impersonate-User"]) == (f"Bearer {plane.tokens['admin']}", None)
        return sent["X-Scope-OrgID"], sent["X-Key"]

    plane.create(service("a/p", {NAME: "prometheus"}, 80))
    gateway.intercept = proxy_to(prometheus, "/api/v1/namespaces/a/services/p:80/proxy")
    assert last_headers("--prometheus", "service/a/p:80") == ("7", "hunter2")
    assert last_headers() == ("7", None)


@pytest.mark.parametrize("status", [401, 403])
def test_a_service_s_refusal_is_not_blamed_on_the_cluster(nodes, gateway, status):
    gateway.intercept = lambda request: "/proxy/" in request.route and request.reply(status, b"no org id")
    message = nodes("--prometheus", "service/a/p:80").err
    assert f"answered {status}; it needs a login" in message
    assert "log in again" not in message
    assert len([route for route, *_ in gateway.seen if "/proxy/" in route]) == 1


def test_the_api_server_s_own_refusal_names_the_permission(nodes, grant):
    grant("nodes", "pods")
    assert "needs get on services/proxy" in nodes("--context", "limited", "--prometheus", "service/a/p:80").err


def test_silent_services_are_waited_for_together_and_briefly(nodes, plane, gateway, cleanup):
    plane.create(*(service(f"a/dead-{number}", {NAME: "prometheus"}, 80) for number in range(3)))
    finished = threading.Event()
    cleanup.callback(finished.set)
    gateway.intercept = lambda request: "/proxy/" in request.route and finished.wait()
    for options in ((), ("--prometheus", "service/a/dead-0:80")):
        message = nodes("--prometheus-timeout", "1.5", *options).err
        assert "no answer in 0.5 s through the API server's proxy" in message
        assert "can't reach the API server" not in message


@pytest.fixture
def openshift(nodes, plane, gateway, prometheus, cleanup, tmp_path):
    """Return a function that runs `nodes` on a cluster at https://api.test with a Route, and the Route's server."""
    api = cleanup.enter_context(Gateway(plane.server, plane.ca_file, plane.authority.issue_cert("api.test")))
    querier = cleanup.enter_context(Gateway(prometheus.url, certificate=plane.authority.issue_cert(QUERIER_HOST)))
    querier.intercept = proxy_to(prometheus, "")

    class Router(Request):
        def upstream_port(self):
            return api.server_port if self.path == "api.test:443" else querier.server_port

    proxy = cleanup.enter_context(Gateway(api.url, handler=Router))
    config = plane.write_kubeconfig(tmp_path / "openshift", server="https://api.test", **{"proxy-url": proxy.url})
    services = {"items": [service("openshift-monitoring/thanos-querier", {NAME: "thanos-query"}, 9091, "web")]}

    def run(host, admitted, *options):
        route = {"status": {"ingress": [{"host": host, "conditions": [{"type": "Admitted", "status": admitted}]}]}}
        replies = {ROUTE_PATH: route, "/api/v1/services": services}
        api.intercept = lambda request: request.route in replies and request.reply(200, replies[request.route])
        return nodes("--kubeconfig", config, *options)

    return run, querier


def test_openshift_s_querier_gets_the_token_only_in_the_cluster_s_own_domain(openshift, plane):
    run, querier = openshift
    assert "elsewhere.test, is outside the API server's domain" in run("elsewhere.test", "True").err
    assert "its Route can't be read" in run(QUERIER_HOST, "False").err
    assert "--as" in run(QUERIER_HOST, "True", "--as", "rotated").err
    assert querier.seen == []
    answer = run(QUERIER_HOST, "True")
    assert has_usage(answer)
    assert {headers["Authorization"] for *_, headers in querier.seen} == {f"Bearer {plane.tokens['admin']}"}
    assert plane.tokens["admin"] not in answer.out + answer.err


def expected_signature(request, secret):
    """Compute Signature Version 4 as Amazon's servers do: from the decoded query, and not with the client's library."""
    fields = dict(part.strip(",").split("=") for part in request.headers["Authorization"].split()[1:])
    _, scope = fields["Credential"].split("/", 1)
    pairs = sorted(pair.split("=") for pair in urlsplit(request.path).query.split("&"))
    query = "&".join(f"{name}={quote(unquote(value), safe='')}" for name, value in pairs)
    headers = "".join(f"{name}:{request.headers[name]}\n" for name in fields["SignedHeaders"].split(";"))
    lines = ["GET", request.route, query, headers, fields["SignedHeaders"], hashlib.sha256().hexdigest()]
    digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()
    key = f"AWS4{secret}".encode()
    for part in (*scope.split("/"), f"AWS4-HMAC-SHA256\n{request.headers['X-Amz-Date']}\n{scope}\n{digest}"):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


def test_requests_are_signed_for_amazon(nodes, front, monkeypatch, tmp_path):
    def check_signature(request):
        if not request.headers["Authorization"].endswith(expected_signature(request, "hunter2")):
            return request.reply(403, {"message": f"x-amz-security-token:{request.headers['X-Amz-Security-Token']}"})
        return False

    front.intercept = check_signature
    options = ("--prometheus", f"{front.url}/prom", "--prometheus-aws-region=eu-west-1", "--log-file", tmp_path / "log")
    assert "no AWS credentials were found" in nodes(*options).err
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "MADEUP")
    monkeypatch.setenv("AWS_SESSION_TOKEN", "hunter3")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    assert has_usage(nodes(*options))
    assert "/eu-west-1/aps/aws4_request" in front.seen[-1][2]["Authorization"]
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter4")
    refused = nodes(*options)
    assert "aps:QueryMetrics" in refused.err
    assert "hunter" not in refused.out + refused.err + (tmp_path / "log").read_text()


def test_authorities_are_trusted_as_the_cluster_s_client_trusts_them(nodes, prometheus, cleanup, tmp_path, monkeypatch):
    authority = trustme.CA().create_child_ca()
    ca_file = tmp_path / "intermediate.pem"
    authority.cert_pem.write_to_path(ca_file)
    front = cleanup.enter_context(Gateway(prometheus.url, certificate=authority.issue_cert(HOST)))
    address = ("--prometheus", f"{front.url}/prom")
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    assert "certificate" in nodes(*address).err
    assert has_usage(nodes(*address, "--prometheus-ca", ca_file))
    assert "no-file: No such file" in nodes(*address, "--prometheus-ca", tmp_path / "no-file").err
    monkeypatch.setenv("SSL_CERT_FILE", str(ca_file))
    assert has_usage(nodes(*address))


def test_a_query_is_sent_again_if_its_connection_closes_without_an_answer(nodes, front):
    front.intercept = lambda request: len(front.seen) == 1  # The first request is dropped.
    assert has_usage(nodes("--prometheus", f"{front.url}/prom"))


def test_the_proxy_variables_apply_to_prometheus_as_to_the_cluster(nodes, front, monkeypatch):
    def remove_host(request):
        request.path = request.path.removeprefix("http://prom.test")

    front.intercept = remove_host
    monkeypatch.setenv("HTTP_PROXY", front.url)
    monkeypatch.setenv("NO_PROXY", "rom.test,.prom.test,prom.test:81")
    assert has_usage(nodes("--prometheus", "http://prom.test/prom"))
