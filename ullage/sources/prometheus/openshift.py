"""Reaches OpenShift's own monitoring, which asks for the user's token and so can't be used through the API server.

This is the only place where the cluster's token is sent to anything but the API server. Only administrators can
create a Route in `openshift-monitoring`, and the Route must be in the cluster's own domain, whose router also serves
the login page that issued the token.
"""

import re
from urllib.parse import urlsplit

import msgspec

from ullage.errors import UllageError, log_exception
from ullage.model.wire import WireStruct, decode
from ullage.sources.kube.client import ApiClient
from ullage.sources.prometheus.client import PrometheusClient
from ullage.sources.prometheus.settings import PrometheusSettings

NAMESPACE = "openshift-monitoring"
QUERIER = "thanos-querier"
_ROUTE_PATH = f"/apis/route.openshift.io/v1/namespaces/{NAMESPACE}/routes/{QUERIER}"
_HOST_NAME = re.compile(r"[a-z0-9.-]+")


class _RouteCondition(WireStruct):
    type: str
    status: str


class _RouteIngress(WireStruct):
    host: str = ""
    conditions: tuple[_RouteCondition, ...] = ()


class _RouteStatus(WireStruct):
    ingress: tuple[_RouteIngress, ...] | None = None


class _Route(WireStruct):
    status: _RouteStatus = msgspec.field(default_factory=_RouteStatus)


def connect_to_querier(api: ApiClient, settings: PrometheusSettings) -> PrometheusClient:
    """Return a client that sends the cluster's token to the querier's Route. If that is not safe, say what to do."""
    hosts = _admitted_hosts(api)
    own_host = _host_in_cluster_domain(api.server)
    if not hosts:
        reason = "its Route can't be read"
    elif own_host not in hosts:
        reason = f"its Route, {hosts[0]}, is outside the API server's domain"
    elif api.context.user.as_user or api.context.user.as_groups:
        reason = "it would not act as the user given with --as"
    elif not api.authorization().startswith("Bearer "):
        reason = "this context logs in without a token"
    else:
        return PrometheusClient(f"https://{own_host}", settings, api, send_cluster_token=True)
    raise UllageError(
        f"OpenShift's {QUERIER} needs a token, and Ullage sends it none, because {reason}; "
        "put a token in ULLAGE_PROMETHEUS_TOKEN"
    )


def _host_in_cluster_domain(server: str) -> str:
    """Return the querier's default host in the cluster whose API server is `https://api.DOMAIN`, else nothing.

    An address with a path belongs to a gateway, whose domain and token may be shared by many clusters.
    """
    parts = urlsplit(server)
    first_name, _, domain = (parts.hostname or "").partition(".")
    if parts.scheme != "https" or first_name != "api" or parts.path.strip("/"):
        return ""
    return f"{QUERIER}-{NAMESPACE}.apps.{domain}"


def _admitted_hosts(api: ApiClient) -> list[str]:
    """Return the hosts that a router has given to the Route. It refuses a host that another namespace holds."""
    try:
        route = decode(api.get(_ROUTE_PATH), _Route)
    except (UllageError, ValueError) as error:
        log_exception(f"reading the Route of {QUERIER}", error)
        return []
    return [
        ingress.host
        for ingress in route.status.ingress or ()
        if _RouteCondition("Admitted", "True") in ingress.conditions and _HOST_NAME.fullmatch(ingress.host)
    ]
