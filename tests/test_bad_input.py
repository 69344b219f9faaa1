"""Every parser of ours gives an answer or a reason, and every reader refuses what is past its limits."""

import gzip
import os
import resource
import subprocess
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.manifests import NOW, deployment, pod, quota, snapshot_of, throttle, zoned_node
from tests.reporter.agents import log_line
from tests.terminal import ULLAGE
from tui.shell.filtering import parse_filter
from ullage.errors import UllageError
from ullage.katalyst.flags import FLAGS, parse_arguments
from ullage.model.duration import format_duration, parse_duration
from ullage.model.selector import parse_selector
from ullage.reporter.agent_logs import extract_ticks, read_log, split_log_stream
from ullage.sources.prometheus.settings import parse_matchers
from ullage.whatif.answer import answer
from ullage.whatif.fork import Fork
from ullage.whatif.scenario import Change
from ullage.whatif.verbs import all_verbs

_PIECES = [
    *[
        "=",
        "==",
        "!=",
        "!",
        ",",
        "/",
        ":",
        ".",
        "-",
        "+",
        "(",
        ")",
        '"',
        "'",
        "\\",
        "{",
        "}",
        "[",
        "]",
        "%",
        "in",
        "notin",
        "e",
        "E",
        "0x",
        "p",
        "0",
        "1",
        "9",
        "-1",
        "1e999",
        "inf",
        "nan",
        "ns",
        "s",
        "m",
        "h",
        "Gi",
        "cpu",
        "memory",
    ],
    *(" ", "\t", "\n", "\0", "9" * 30, "9" * 5000, "\u0663", "\xb2", "\xb5s", "\u212a", "\ufeff"),
]
piece = st.sampled_from(_PIECES) | st.text(max_size=2)
texts = st.lists(piece, max_size=8).map("".join)


@st.composite
def slips(draw, sound):
    """Sound text, with a piece put in place of a part of it."""
    text = draw(st.sampled_from(sound))
    start = draw(st.integers(0, len(text)))
    return text[:start] + draw(piece) + text[start + draw(st.integers(0, 3)) :]


@given(texts | slips(["1h30m", "-1.5s", "300ms"]))
def test_a_duration_reads_back_or_is_refused(text):
    try:
        size = parse_duration(text)
    except ValueError as error:
        assert "is not a duration" in str(error)
    else:
        assert parse_duration(format_duration(size)) == size


@given(texts | slips(["a=b,c!=d", "zone in (a,b),!spot"]))
def test_a_selector_reads_back_or_is_refused(text):
    try:
        selector = parse_selector(text)
    except ValueError as error:
        assert "is not a label selector" in str(error)
    else:
        assert parse_selector(str(selector)) == selector
    with suppress(ValueError):
        assert parse_filter(text)("row", {"a": "b"}) in (True, False)


@given(texts | slips(['cluster="prod",env=~"a|b"', "a=b"]))
def test_a_matcher_is_written_anew_or_refused(text):
    with suppress(UllageError):
        matchers = parse_matchers(text)
        assert parse_matchers(",".join(matchers)) == matchers


@given(st.lists(texts | slips([f"--{name}={flag.default}" for name, flag in FLAGS.items()]), max_size=4))
def test_flags_keep_their_places_and_their_values_parse_or_are_refused(words):
    for argument in parse_arguments(words):
        assert list(argument.words) == words[argument.position : argument.position + len(argument.words)]
        if argument.flag in FLAGS and argument.value is not None:
            with suppress(ValueError):
                FLAGS[argument.flag].parse(argument.value)


@given(st.lists(slips([log_line(0, "20", "9"), log_line(30, "1Gi", "0", "memory", stamped=False)]), max_size=4))
def test_a_log_is_read_or_its_line_is_named(lines):
    content = "".join(lines).encode()
    assert all("headroom" in words for _, words in extract_ticks(split_log_stream([content]), NOW))
    try:
        read_log("log", split_log_stream([content[:50], content[50:]]), NOW)
    except UllageError as error:
        assert str(error).startswith("log, line ")


_CHANGES = [
    "scale=Deployment/a/web=3",
    "requests=Deployment/a/web/app:cpu=1,memory=2Gi",
    "drain=n,m",
    "lose=zone=a",
    "add-nodes=n=2",
    "quota=a/q:pods=4",
    "throttle=a/t:cpu=1",
    "clock=6h",
    "clock=2026-01-16T00:00:00Z",
    "survive=node",
]
_CLUSTER = snapshot_of(
    zoned_node("n"),
    zoned_node("m"),
    deployment("a/web", 1),
    pod("a/p", "n"),
    quota("a/q", {"pods": "9"}),
    throttle("a/t", {}),
)


@given(slips(_CHANGES))
def test_a_change_is_answered_or_refused(typed):
    verb, _, text = typed.partition("=")
    with suppress(UllageError):
        assert verb not in all_verbs() or answer(Fork(_CLUSTER, NOW), [Change(verb, text)]).verdicts


READERS = {
    "objects": "nodes --from {}",
    "manifest": "why --demo --manifest {}",
    "kubeconfig": "nodes --kubeconfig {}",
    "scenario": "whatif --demo --scenario {}",
    "values": "reporter lint --values {}",
    "simon": "simon apply -f {}",
    "settings": "nodes --demo",
}
_ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{at}: &a{at} [{', '.join([f'*a{at - 1}'] * 9)}]\n" for at in range(1, 30))
_HEAD = b'{"format":"ullage-recording","version":1'


def capped(words, file):
    """Under 1 GiB of memory and 30 s of processor time."""

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    env = os.environ | ({} if "{}" in words else {"ULLAGE_CONFIG": str(file)})
    done = subprocess.run(
        [ULLAGE, *words.format(file).split()], capture_output=True, text=True, preexec_fn=cap, env=env
    )
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1), done.stderr
    return done.stderr


@pytest.mark.parametrize("words", READERS.values(), ids=READERS)
def test_nesting_aliases_and_size_are_refused_by_every_reader(words, tmp_path):
    file = tmp_path / "input.yaml"
    for content, said in ((_ALIASES, "aliases expand"), ("[" * 100_000 + "]" * 100_000, "nest")):
        file.write_text(content)
        assert f"{file}, line" in (error := capped(words, file)) and said in error
    os.truncate(file, 3 << 30)
    assert "larger than" in capped(words, file)


def test_what_has_no_end_is_refused(tmp_path):
    assert "larger than 256 MiB" in capped("reporter replay --samples {}", "/dev/zero")
    assert "not enough memory" in capped("nodes --from {}", "/dev/zero")
    (file := tmp_path / "r.gz").write_bytes(gzip.compress(_HEAD) + gzip.compress(b" " * (1 << 24)) * 200)
    assert "line 1: over 128 MiB long" in capped("nodes --from {}", file)


def test_too_many_replicas_are_refused(dump):
    file = dump(deployment("a/web", 2_000_000_000))
    assert all("150,000" in capped(f"{words} {{}}", file) for words in ("why --demo -f", "whatif --demo --add"))
