import pytest

from ullage.errors import UllageError
from ullage.sources.prometheus.amazon import region_in_url
from ullage.sources.prometheus.settings import PrometheusSettings, parse_matchers, proxy_path


@pytest.mark.parametrize(
    ("text", "matchers"),
    [
        ("", []),
        ("cluster=prod", ['cluster="prod"']),
        ("{cluster = \"a,b}\", env=~'p.*',}", ['cluster="a,b}"', "env=~'p.*'"]),
        (r'a!="say \"hi\""', [r'a!="say \"hi\""']),
    ],
)
def test_matchers(text, matchers):
    assert parse_matchers(text) == matchers


@pytest.mark.parametrize("text", ["cluster", 'a="b"} or up{a="b"', 'a="b', "1a=b", 'a="b"\n#'])
def test_a_matcher_cannot_be_more_than_a_matcher(text):
    with pytest.raises(UllageError, match="label matcher"):
        PrometheusSettings(matcher=text)


def test_a_service_becomes_a_path_on_the_api_server():
    assert proxy_path("service/mon/https:prom:web/a/b/") == "/api/v1/namespaces/mon/services/https:prom:web/proxy/a/b"


@pytest.mark.parametrize(
    "target", ["me:hunter2@localhost:9090", "service/mon/prom", "service/a/b:1/../../x", "http://"]
)
def test_a_wrong_address_says_what_is_right(target):
    with pytest.raises(UllageError, match="NAMESPACE/NAME:PORT") as failure:
        PrometheusSettings(target)
    assert "hunter2" not in str(failure.value)


@pytest.mark.parametrize("login", ["me:hun/ter2", "me:hun[te]r2", "me:hun#ter2", "me:1/hunter2"])
def test_a_password_that_breaks_the_url_is_not_shown(login):
    with pytest.raises(UllageError, match="percent-encode") as failure:
        PrometheusSettings(f"http://{login}@127.0.0.1:1")
    assert "hun" not in str(failure.value)


@pytest.mark.parametrize(
    ("url", "region"),
    [
        ("https://aps-workspaces.us-gov-west-1.amazonaws.com/workspaces/ws-1", "us-gov-west-1"),
        ("https://aps-workspaces.eu-west-1.amazonaws.com.example.test/", ""),
        ("http://aps-workspaces.eu-west-1.amazonaws.com/", ""),
    ],
)
def test_only_amazon_s_own_addresses_are_signed_for_without_being_asked(url, region):
    assert region_in_url(url) == region
