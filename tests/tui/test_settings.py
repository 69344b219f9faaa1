import subprocess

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
def saved():
    def save(content):
        settings.settings_path().parent.mkdir(parents=True, exist_ok=True)
        settings.settings_path().write_bytes(content if isinstance(content, bytes) else content.encode())
        return settings.read_settings()

    return save


async def test_a_context_has_its_own_theme_and_columns_and_a_flag_stands_above(saved):
    async with console(size=LARGE, settings=saved(VERSION_1)) as operator:
        await operator.type("2")
        titles = operator.screen.splitlines()[4].split()
        assert (operator.app.theme, titles[1:3], titles.count("used")) == ("terminal", ["node", "zone"], 1)
        assert "alloc" not in titles and "Pods" not in operator.screen
        await operator.type("4")
        assert "recount" not in operator.screen
    async with console(settings=saved(VERSION_1), theme="dark") as operator:
        assert operator.app.theme == "dark"


def test_flags_and_the_environment_stand_above_the_file_whose_credentials_stay_with_its_url(
    saved, tmp_path, monkeypatch
):
    contexts = [{"name": name, "context": {"cluster": "c"}} for name in ("prod", "test")]
    clusters = [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}]
    (config := tmp_path / "kube").write_text(
        yaml.dump({"current-context": "prod", "contexts": contexts, "clusters": clusters})
    )
    user_settings = saved(yaml.dump({"contexts": {"prod": {"prometheus": PROD}}}))

    def chosen(**flags):
        found = cluster_access(CommonOptions(kubeconfig=str(config), settings=user_settings, **flags)).prometheus
        return found.target, found.matcher, found.token_file, found.headers

    token_file = str(settings.settings_path().with_name("token"))
    assert chosen() == (PROD["url"], PROD["matcher"], token_file, PROD["headers"])
    assert chosen(prometheus_matcher="a=b")[1] == "a=b"
    assert chosen(prometheus=PROD["url"] + "/")[1] == PROD["matcher"]
    assert chosen(context="test") == (None, "", "", {})
    assert chosen(prometheus="http://127.0.0.1:2") == ("http://127.0.0.1:2", "", "", {})
    monkeypatch.setenv("ULLAGE_PROMETHEUS_TOKEN", "t")
    assert chosen()[2] == ""


@pytest.mark.parametrize(
    "content", [b"\xef\xbb\xbftheme: light\r\n", "theme: light".encode("utf-16"), "Theme: LIGHT\ncontexts:\n  a:\n"]
)
def test_a_file_as_people_save_it(saved, content):
    assert saved(content).for_context("a").theme == "light"


def test_a_file_with_nothing_in_it(saved):
    assert saved("# later\n") == settings.DEFAULT_SETTINGS


@pytest.mark.parametrize(
    ("content", "said"),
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
def test_a_slip_is_an_error_that_names_the_file(saved, content, said):
    with pytest.raises(UllageError, match=r"config\.yaml") as raised:
        saved(content)
    assert said in str(raised.value) and "hunter2" not in str(raised.value)


def test_commands_keep_to_ascii_when_asked(ullage, monkeypatch):
    assert not ullage("doctor", "--demo").out.isascii()
    monkeypatch.setenv("ULLAGE_ASCII", "1")
    assert ullage("doctor", "--demo").out.isascii()


def test_bash_completes_commands_and_options(ullage, tmp_path):
    (script := tmp_path / "completion").write_text(ullage("completion", "bash").out)

    def completed(*words):
        typed = f"COMP_WORDS=(ullage {' '.join(words)}); COMP_CWORD={len(words)}"
        call = '$(complete -p ullage | cut -d" " -f3); echo "${COMPREPLY[@]}"'
        return subprocess.check_output(["bash", "-c", f"source {script}; {typed}; {call}"], text=True).split()

    assert completed("rec") == ["record"]
    assert completed("reporter", "tu") == ["tune"]
    assert completed("whatif", "--dr") == ["--drain"]
