"""The user's settings file: how it is read, what it changes, and what overrides it."""

import pytest
import yaml

from tests.tui.driving import LARGE, console
from tui import settings
from tui.cli.options import CommonOptions
from tui.cli.sources import cluster_access
from ullage.errors import UllageError

PROD = {"url": "http://127.0.0.1:1/prom", "matcher": 'cluster="prod"', "tokenFile": "token", "headers": {"X-Org": "a"}}
VERSION_1 = """
version: 1
theme: light
ascii: false
mouse: false
columns:
  nodes: {hide: [alloc, Mem used, pods], labels: [topology.kubernetes.io/zone]}
contexts:
  demo:
    theme: terminal
    columns: {quotas: {hide: [recount]}}
    prometheus: {url: "http://127.0.0.1:1", matcher: 'a="b"', tokenFile: t, headers: {A: b}, ca: c, timeout: 5}
"""


@pytest.fixture
def save_settings():
    """Writes the settings file, and returns what Ullage reads from it."""

    def save(content):
        settings.settings_path().parent.mkdir(parents=True, exist_ok=True)
        settings.settings_path().write_bytes(content if isinstance(content, bytes) else content.encode())
        return settings.read_settings()

    return save


async def test_a_context_has_its_own_theme_and_columns_and_a_flag_overrides_them(save_settings):
    async with console(size=LARGE, settings=save_settings(VERSION_1)) as operator:
        await operator.type("2")
        titles = operator.screen.splitlines()[4].split()
        assert (operator.app.theme, titles[1:3], titles.count("used")) == ("terminal", ["node", "zone"], 1)
        assert "alloc" not in titles and "Pods" not in operator.screen
        await operator.type("4")
        assert "recount" not in operator.screen
    async with console(settings=save_settings(VERSION_1), theme="dark") as operator:
        assert operator.app.theme == "dark"


def test_flags_and_the_environment_override_the_file_and_saved_credentials_go_only_to_their_url(
    save_settings, tmp_path, monkeypatch
):
    contexts = [{"name": name, "context": {"cluster": "c"}} for name in ("prod", "test")]
    clusters = [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}]
    (config := tmp_path / "kube").write_text(
        yaml.dump({"current-context": "prod", "contexts": contexts, "clusters": clusters})
    )
    user_settings = save_settings(yaml.dump({"contexts": {"prod": {"prometheus": PROD}}}))

    def prometheus_settings(**flags):
        prometheus = cluster_access(CommonOptions(kubeconfig=str(config), settings=user_settings, **flags)).prometheus
        return prometheus.target, prometheus.matcher, prometheus.token_file, prometheus.headers

    token_file = str(settings.settings_path().with_name("token"))
    assert prometheus_settings() == (PROD["url"], PROD["matcher"], token_file, PROD["headers"])
    assert prometheus_settings(prometheus_matcher="a=b")[1] == "a=b"
    assert prometheus_settings(prometheus=PROD["url"] + "/")[1] == PROD["matcher"]
    assert prometheus_settings(context="test") == (None, "", "", {})
    assert prometheus_settings(prometheus="http://127.0.0.1:2") == ("http://127.0.0.1:2", "", "", {})
    monkeypatch.setenv("ULLAGE_PROMETHEUS_TOKEN", "t")
    assert prometheus_settings()[2] == ""


@pytest.mark.parametrize(
    "content", [b"\xef\xbb\xbftheme: light\r\n", "theme: light".encode("utf-16"), "Theme: LIGHT\ncontexts:\n  a:\n"]
)
def test_a_byte_order_mark_utf_16_and_capitals_are_accepted(save_settings, content):
    assert save_settings(content).for_context("a").theme == "light"


def test_an_empty_file_gives_the_defaults(save_settings):
    assert save_settings("# later\n") == settings.DEFAULT_SETTINGS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("version: 2\nnew: 1", "is of version 2"),
        ("theme: drak", "did you mean dark"),
        ("columns: {node: {}}", "did you mean nodes"),
        ("contexts: {a: {prometheus: {matchr: x}}}", "contexts.a.prometheus.matchr; did you mean matcher"),
        ("prometheus: {}", "belongs under a name in `contexts`"),
        ("contexts: {a: {prometheus: {url: 'u:hunter2@host'}}}", "contexts.a: Prometheus's address must be"),
        ("contexts: {a: {prometheus: {tokenFile: t}}}", "need the url"),
        ("theme: [", "line 2"),
        ("- a", "Expected `object`"),
    ],
)
def test_a_mistake_is_an_error_that_names_the_file(save_settings, content, message):
    with pytest.raises(UllageError, match=r"config\.yaml") as raised:
        save_settings(content)
    assert message in str(raised.value) and "hunter2" not in str(raised.value)


def test_commands_print_only_ascii_when_asked(ullage, monkeypatch):
    assert not ullage("doctor", "--demo").out.isascii()
    monkeypatch.setenv("ULLAGE_ASCII", "1")
    assert ullage("doctor", "--demo").out.isascii()
