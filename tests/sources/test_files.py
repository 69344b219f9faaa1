import io
import json

import pytest
import yaml

from tests.manifests import manifest, node, pod
from ullage.errors import UllageError
from ullage.headroom.rooms import node_rooms
from ullage.sources.files import Files

OBJECTS = [node("n"), pod("a/p", "n", cpu="1500m"), manifest("ConfigMap", "a/other")]
DOCUMENTS = yaml.safe_dump_all(OBJECTS)
AS_LIST = {"kind": "List", "items": OBJECTS}


def free_cpu(*paths):
    return {room.name: room.free["cpu"] for room in node_rooms(Files([str(path) for path in paths]).load())}


@pytest.mark.parametrize(
    "content",
    [
        DOCUMENTS.encode(),
        DOCUMENTS.encode("utf-8-sig"),
        DOCUMENTS.replace("\n", "\r\n").encode("utf-16"),
        f"# a title\n---\n---\n{DOCUMENTS}\n---\n# nothing\n".encode(),
        DOCUMENTS.replace("kind: Pod", "kind: pod").encode(),
        yaml.safe_dump(AS_LIST).encode(),
        json.dumps(AS_LIST, indent="\t").encode("utf-8-sig"),
        json.dumps(OBJECTS).encode(),
        "\n".join(json.dumps(item, indent=2) for item in OBJECTS).encode(),
        "".join(json.dumps(item) + "\r\n\r\n" for item in OBJECTS).encode(),
    ],
    ids=range(10),
)
def test_every_encoding_and_layout_gives_the_same_objects(tmp_path, content):
    (tmp_path / "objects").write_bytes(content)
    assert free_cpu(tmp_path / "objects") == {"n": 2500}


def test_folders_standard_input_and_repeats(tmp_path, monkeypatch):
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep/all.YML").write_text(DOCUMENTS)
    (tmp_path / "README.md").write_text("not: [objects")
    (tmp_path / ".hidden.yaml").write_text("not: [objects")
    bare = {"kind": "PodList", "items": [{k: v for k, v in pod("a/q", "n").items() if k not in ("kind", "apiVersion")}]}
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps(bare).encode())))
    assert free_cpu(tmp_path, "-", tmp_path / "deep/all.YML") == {"n": 1500}


def test_a_manifest_as_people_type_it(tmp_path):
    (tmp_path / "typed.yaml").write_text("""
kind: Node
metadata: {name: n, labels: , creationTimestamp: 2026-01-15T12:00:00Z}
status: {capacity: {cpu: 4, memory: 1e3, pods: 10}}
---
kind: Pod
metadata: {name: p, creationTimestamp: null}
spec:
  nodeName: n
  containers:
  - resources: {requests: {cpu: 0.1}, limits: }
  - resources:
""")
    (room,) = node_rooms(Files([str(tmp_path)]).load())
    assert room.free == {"cpu": 3900, "memory": 1000_000, "pods": 9000}


def test_a_kind_of_the_same_name_in_another_group_is_not_read(dump):
    assert free_cpu(dump(node("n"), node("disk") | {"apiVersion": "longhorn.io/v1beta2"})) == {"n": 4000}


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("kind: Pod\nmetadata: {name: [\n", r"bad, line 3, column 1: "),
        (DOCUMENTS.replace("1500m", "1,5"), r"bad, line \d+: Pod p: cpu: '1,5' is not a quantity"),
        (json.dumps({"items": [node("n"), node("m", memory="8GB")]}), r"bad, item 2: Node m: memory: '8GB'"),
        (
            "kind: Pod\nmetadata: {name: p, labels: {v: 1}}\nspec: {}",
            r"Expected `str`, got `int` - at `\$.metadata.labels",
        ),
        ("kind: Pod\nmetadata: {name: p}", "missing required field `spec`"),
        ("NAME  STATUS\nn  Ready\n", "bad, line 1: not a Kubernetes object"),
        (json.dumps({"kind": "PodList", "metadata": {"continue": "x"}, "items": []}), "only one page of a longer list"),
        (json.dumps(node("n")).replace('"type"', '"lastTransitionTime": "2026-01-01T00:00:00", "type"'), "timezone"),
        ("kind: Pod\nspec:\n\tnodeName: n", "line 3, column 1: .* a tab"),
        ("kind: Node.", "its kind is 'Node.'"),
        ("replicas: 3", "it has no `kind`"),
        ("", "holds no Kubernetes objects"),
        ("\x00\x01", "bad: not"),
        (json.dumps(AS_LIST)[:-20], r"bad, line \d, column"),
        ("a: " + "[" * 500, "nested over 100 deep"),
        ("[" * 100_000, "nest"),
        (BOMB, "aliases expand"),
        ("a: &a [*a]", "bad, line 1"),
        ("a: !!python/object/apply:os.getcwd []", "bad, line 1"),
    ],
    ids=range(19),
)
def test_bad_input_names_the_file_and_the_place(tmp_path, content, message):
    (tmp_path / "bad").write_text(content)
    with pytest.raises(UllageError, match=message):
        Files([str(tmp_path / "bad")])


def test_a_dump_with_the_pods_of_only_one_namespace_gets_a_note(ullage, dump):
    stored = pod("a/p", "n")
    stored["metadata"]["uid"] = "1"
    assert "so nodes may have less room than is shown" in ullage("nodes", "--from", dump(node("n"), stored)).err
    assert "the files hold no resourcequotas" in ullage("quotas", "--from", dump(node("n"))).err


def test_a_missing_file(tmp_path):
    with pytest.raises(UllageError, match="absent: No such file"):
        Files([str(tmp_path / "absent")])
