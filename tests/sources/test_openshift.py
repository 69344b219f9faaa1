"""Which addresses of an API server let the cluster's token go to OpenShift's monitoring."""

import json
from types import SimpleNamespace

import pytest

from ullage.errors import UllageError
from ullage.sources.prometheus.openshift import connect_to_querier
from ullage.sources.prometheus.settings import PrometheusSettings

QUERIER_HOST = "thanos-querier-openshift-monitoring.apps.test"
ROUTE = {"status": {"ingress": [{"host": QUERIER_HOST, "conditions": [{"type": "Admitted", "status": "True"}]}]}}


@pytest.mark.parametrize("server", ["https://api.test/k8s/clusters/one", "http://api.test", "https://gateway.test"])
def test_the_token_stays_with_a_server_that_may_not_be_the_cluster_s_own(server):
    api = SimpleNamespace(server=server, get=lambda path: json.dumps(ROUTE).encode())
    with pytest.raises(UllageError, match="is outside the API server's domain"):
        connect_to_querier(api, PrometheusSettings())
