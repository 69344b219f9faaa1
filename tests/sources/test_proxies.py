"""The proxy variables are read by Go's rules. Each expected value is what kubectl 1.34 does. Nothing is sent."""

import pytest

from ullage.sources.kube.credentials import Credential
from ullage.sources.kube.kubeconfig import KubeconfigCluster
from ullage.sources.kube.transport import connection_pool

PROXY = "http://127.0.0.1:3128"


def proxy_for(server):
    """Return the proxy that connections to a cluster would go through."""
    pool = connection_pool(KubeconfigCluster(server=server), server, Credential())
    return getattr(pool, "proxy_url", None) or (pool.proxy and pool.proxy.url)


@pytest.mark.parametrize(
    ("no_proxy", "url", "is_direct"),
    [
        ("corp.test", "https://api.corp.test", True),
        ("corp.test", "https://corp.test", True),
        ("corp.test", "https://mycorp.test", False),
        (".corp.test", "https://corp.test", False),
        ("*.corp.test", "https://api.corp.test", True),
        ("*.corp.test", "https://corp.test", False),
        ("*corp.test", "https://api.corp.test", False),
        ("api.test:443", "https://api.test", True),
        ("api.test:443", "https://api.test:6443", False),
        ("other.test, * ", "https://api.test", True),
        ("other.test api.test", "https://api.test", False),
        (" API.Test ,", "https://api.TEST", True),
        (",:443,.", "https://api.test", False),
        ("bücher.test", "https://xn--bcher-kva.test", True),
        ("192.0.2.9/24", "https://192.0.2.1", True),
        ("192.0.2.0/255.255.255.0", "https://192.0.2.1", False),
        ("192.0.2.0/24", "https://api.test", False),
        ("192.0.2.0/24", "https://[::ffff:192.0.2.1]", True),
        ("192.0.2.1:6443", "https://192.0.2.1:6443", True),
        ("192.0.2.1:6443", "https://192.0.2.1", False),
        ("2001:db8::1", "https://[2001:db8:0::1]:6443", True),
        ("[2001:db8::1]:6443", "https://[2001:db8::1]:6443", True),
        ("[2001:db8::1]:6443", "https://[2001:db8::1]", False),
        ("2001:db8::/32", "https://[2001:db8::1]", True),
        ("", "https://localhost:6443", True),
        ("", "https://127.0.0.2", True),
    ],
)
def test_no_proxy(monkeypatch, no_proxy, url, is_direct):
    monkeypatch.setenv("HTTPS_PROXY", PROXY)
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert proxy_for(url) == (None if is_direct else PROXY)


@pytest.mark.parametrize(
    ("variables", "proxy"),
    [
        ({"ALL_PROXY": PROXY, "all_proxy": PROXY, "HTTP_PROXY": PROXY}, None),
        ({"HTTPS_PROXY": PROXY, "https_proxy": "http://127.0.0.1:1"}, PROXY),
        ({"HTTPS_PROXY": "", "https_proxy": "127.0.0.1:3128"}, PROXY),
        ({"HTTPS_PROXY": "socks5://127.0.0.1:1080"}, "socks5h://127.0.0.1:1080"),
    ],
)
def test_which_variable_names_the_proxy(monkeypatch, variables, proxy):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert proxy_for("https://api.test") == proxy
