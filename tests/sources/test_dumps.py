"""Dumps that tools make, archives, and kubectl's output when it is cut short or appended to."""

import gzip
import io
import json
import tarfile
import zipfile

import pytest
import yaml

from tests.manifests import affinity_terms, manifest, namespace, node, pod, quota, required_affinity, throttle
from ullage.errors import UllageError
from ullage.files import archives
from ullage.headroom.rooms import node_rooms
from ullage.model.sync_status import SyncState
from ullage.sources.files import Files
from ullage.whatif.scenario import read_scenario

NODE = node("n")
POD_A = pod("a/p", "n", cpu="1")
POD_B = pod("b/q", "n", cpu="500m")
SMALL = pod("a/small", cpu="1")
HUGE = pod("a/huge", cpu="9")


def load(*paths):
    return Files([str(path) for path in paths]).load()


def free_cpu(*paths):
    """Return the free millicores of the one node, or None if that is not known."""
    (room,) = node_rooms(load(*paths))
    return room.free and room.free["cpu"]


def listing(kind, *items):
    return {"apiVersion": "v1", "items": list(items), "kind": f"{kind}List", "metadata": {"resourceVersion": ""}}


def as_bytes(name, content):
    if isinstance(content, bytes):
        return content
    return (yaml.safe_dump(content) if name.endswith(".yaml") else json.dumps(content, indent=1)).encode()


def write_folder(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(name, content))
    return folder


def as_tar(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        for name, value in files.items():
            member = tarfile.TarInfo(f"./{name}")
            member.size = len(as_bytes(name, value))
            archive.addfile(member, io.BytesIO(as_bytes(name, value)))
    return content.getvalue()


def as_gzipped_tar(files):
    return gzip.compress(as_tar(files))


def as_zip(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, value in files.items():
            archive.writestr(name, as_bytes(name, value))
    return content.getvalue()


@pytest.fixture
def save(tmp_path):
    """Return a function that writes text or bytes to a file with no suffix, and returns its path."""

    def write(content):
        (tmp_path / "saved").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "saved"

    return write


# kubectl get


def test_a_yaml_list_is_refused_wherever_it_is_cut(save):
    text = yaml.safe_dump(listing("", NODE, POD_A))
    for length in range(1, text.index("kind: List") + len("kind: List")):
        with pytest.raises(UllageError):
            load(save(text[:length]))
    with pytest.raises(UllageError, match="line 1: the list is cut short"):
        load(save(text[: text.index("kind: List")]))


def test_json_is_refused_wherever_it_is_cut(save):
    first = json.dumps(listing("", NODE))
    text = first + json.dumps(listing("", POD_A), indent=1)
    for length in set(range(1, len(text))) - {len(first)}:
        with pytest.raises(UllageError, match="cut short"):
            load(save(text[:length]))


@pytest.mark.parametrize(
    "documents",
    [
        [listing("", NODE), listing("", POD_A), listing(""), listing("", POD_B)],
        [NODE, POD_A, POD_B],
        [POD_A, listing("", NODE), POD_B],
    ],
)
@pytest.mark.parametrize("write", [yaml.safe_dump, json.dumps])
def test_output_that_was_appended_is_read_whole(save, documents, write):
    assert free_cpu(save("".join(map(write, documents)))) == 2500


def test_a_cut_list_is_noticed_with_another_one_after_it(save):
    cut, _ = yaml.safe_dump(listing("", POD_A)).split("kind: List")
    with pytest.raises(UllageError, match="cut short"):
        load(save(cut + yaml.safe_dump(listing("", NODE))))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kind: List\nitems: []\nitems: [{kind: Node}]", "line 3: the key `items` is repeated"),
        (
            "kind: List\nitems:\n- kind: Node\n  metadata: {name: m}\n  metadata: {name: n}",
            "line 5: the key `metadata`",
        ),
    ],
)
def test_a_repeated_key_that_would_lose_objects_is_refused(save, text, message):
    with pytest.raises(UllageError, match=message):
        load(save(text))


def test_a_scenario_that_repeats_its_list_of_changes_is_refused(save):
    path = save("version: 1\nchanges: [{drain: m}]\nchanges: [{drain: n}]\n")
    with pytest.raises(UllageError, match="line 3: the key `changes` is repeated"):
        read_scenario(str(path))


def test_hand_written_lists_and_rendered_charts_are_still_read(save):
    listed = "kind: List\n" + yaml.safe_dump({"items": [NODE, POD_A]})
    rendered = yaml.safe_dump(POD_B).replace("labels: {}", "labels:\n    app: old\n    app: new")
    snapshot = load(save(f"{listed}---\n{rendered}"))
    assert {each.key: each.labels for each in snapshot.pods} == {"a/p": {}, "b/q": {"app": "new"}}


# kubectl cluster-info dump. The real kubectl makes some in tests/live/test_dumps.py.


def namespace_section(*pods, services=()):
    kinds = ("Event", "ReplicationController", "Service", "DaemonSet", "Deployment", "ReplicaSet", "Pod")
    items = {"Service": services, "Pod": pods}
    section = "".join(json.dumps(listing(kind, *items.get(kind, ())), indent=4) + "\n" for kind in kinds).encode()
    for each in pods:
        subject = "logs for container app of pod {namespace}/{name} ====\n".format(**each["metadata"]).encode()
        log = json.dumps(node("from-a-log")).encode() + b"\n\xff\xfe no newline at the end"
        section += b"==== START " + subject + log + b"==== END " + subject
    return section


def stream(*sections):
    return json.dumps(listing("Node", NODE)).encode() + b"\n" + b"".join(sections)


SYSTEM_SECTIONS = [
    namespace_section(services=[manifest("Service", "default/kubernetes", spec={})]),
    *[namespace_section()] * 3,
]


def test_the_logs_in_a_stream_are_passed_over(ullage, save):
    content = stream(namespace_section(POD_A), namespace_section(POD_B), *SYSTEM_SECTIONS)
    result = ullage("nodes", "-o", "json", "--from", save(content + b"Cluster info dumped to standard output\n"))
    assert {name: row["free"]["cpu"] for name, row in result.rows("nodes").items()} == {"n": 2.5}
    assert "passed over 2 container logs" in result.err
    assert free_cpu(save(content.decode(errors="replace").replace("\n", "\r\n").encode("utf-16"))) == 2500


def test_a_stream_that_is_cut_short_is_never_the_whole_cluster(save):
    start = stream(*SYSTEM_SECTIONS)
    last = namespace_section(pod("z/p", "n"), pod("z/q", "n"))
    assert free_cpu(save(start + last)) == 2000
    assert free_cpu(save(start + last[: last.index(b"\n}\n") + 3])) is None
    assert free_cpu(save(start + last[: last.rindex(b"==== START")])) is None
    with pytest.raises(UllageError, match="cut short in the middle of a pod's log"):
        load(save(start + last[:-70]))


def test_a_dump_of_some_namespaces_can_say_no_but_not_yes(ullage, save):
    near_other = pod("a/near", affinity=required_affinity("podAffinity", affinity_terms("db")))
    path = save(stream(namespace_section(POD_A, SMALL, HUGE, near_other)))
    statuses = {name: ullage("why", f"a/{name}", "--from", path).status for name in ("huge", "small", "near")}
    assert statuses == {"huge": 1, "small": 3, "near": 3}
    assert ullage("whatif", "--drain", "n", "--from", path).status != 0
    nodes = ullage("nodes", "--from", path)
    assert nodes.status == 3
    assert "holds only some namespaces (a); make it with --all-namespaces" in nodes.err


def test_triage_does_not_say_that_all_is_well_in_namespaces_that_a_dump_lacks(ullage, save):
    path = save(stream(namespace_section(POD_A)))
    whole_cluster = ullage("triage", "--from", path)
    assert (whole_cluster.status, "can't tell what needs attention" in whole_cluster.err) == (3, True)
    assert ullage("triage", "-n", "a", "--from", path).status == 0


def test_a_kind_that_the_tool_leaves_out_is_unknown_until_a_file_gives_it(save, dump):
    path = save(stream(namespace_section(POD_A), *SYSTEM_SECTIONS))
    assert not load(path).sync_status("ResourceQuota").covers("a")
    assert load(path, dump(quota("a/q", {"pods": "1"}))).sync_status("ResourceQuota").covers("a")


# Troubleshoot


def bundle(changes=None):
    """Return the files of a support bundle. `changes` are by path in cluster-resources; None removes a file."""
    resources = {
        "nodes.json": listing("Node", NODE),
        "namespaces.json": listing("Namespace", namespace("a"), namespace("b")),
        "pods/a.json": listing("Pod", POD_A),
        "pods/b.json": listing("Pod", POD_B),
        "pods/logs/a/p/app.log": b"\xff",
        "resource-quota/a.json": listing("ResourceQuota", quota("a/q", {"pods": "1"})),
        "resource-quota/b.json": listing("ResourceQuota"),
        "custom-resource-definitions.json": {"metadata": {}, "items": []},
        "auth-cani-list/a.json": [{"verbs": ["*"]}],
        **(changes or {}),
    }
    files = {f"cluster-resources/{name}": content for name, content in resources.items() if content is not None}
    return {f"bundle/{name}": content for name, content in {**files, "version.yaml": b"a: [b"}.items()}


def test_a_support_bundle_says_what_was_passed_over(ullage, tmp_path):
    result = ullage("nodes", "-o", "json", "--from", write_folder(tmp_path / "in", bundle()))
    assert (result.status, result.rows("nodes")["n"]["free"]["cpu"]) == (0, 2.5)
    assert "in the support bundle, passed over 3 files that Ullage has no use for: version.yaml, " in result.err
    assert free_cpu(tmp_path / "in/bundle/cluster-resources") == 2500


def test_an_older_bundle_has_arrays_of_objects_without_a_kind(tmp_path):
    def bare(*objects):
        return [{key: each[key] for key in each.keys() - {"kind", "apiVersion"}} for each in objects]

    system = ("default", "kube-public", "kube-system")
    changes = {
        "nodes.json": bare(NODE),
        "namespaces.json": bare(*map(namespace, ("a", "b", *system))),
        "pods/a.json": bare(POD_A),
        **{f"pods/{name}.json": b"null" for name in system},
    }
    assert free_cpu(write_folder(tmp_path / "in", bundle(changes))) == 2500


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"pods/b.json": None, "pods-errors.json": {"b": "forbidden"}}, "pods-errors.json says why"),
        ({"pods/b.json": None}, "only some namespaces (a)"),
        ({"pods/b.json": b""}, "only some namespaces (a)"),
        ({"pods/b.json": b'{"items": [{"kind"'}, "pods/b.json, line 1, column 19: the JSON is cut short"),
        ({"pods/b.json": None, "namespaces.json": [namespace("a")]}, "only some namespaces (a)"),
        ({"pods/b.json": None, "namespaces.json": namespace("a")}, "only some namespaces (a)"),
        ({"namespaces.json": None, "namespaces-errors.json": ["forbidden"]}, "only some namespaces (a, b)"),
    ],
)
def test_a_bundle_that_lacks_some_pods_gives_no_free_room(ullage, tmp_path, changes, reason):
    result = ullage("nodes", "-o", "json", "--from", write_folder(tmp_path / "in", bundle(changes)))
    assert (result.status, result.rows("nodes")["n"]["free"]) == (3, None)
    assert reason in result.err


def test_what_a_bundle_failed_to_collect_is_not_absent(tmp_path):
    changes = {
        "nodes.json": b"",
        "nodes-errors.json": ["forbidden"],
        "resource-quota/b.json": None,
        "resource-quota-errors.json": {"b": "forbidden"},
    }
    status = load(write_folder(tmp_path / "in", bundle(changes))).sync_status
    assert (status("Node").state, status("RuntimeClass").state) == (SyncState.FAILED, SyncState.FAILED)
    assert (status("ResourceQuota").covers("a"), status("ResourceQuota").covers("b")) == (True, False)
    assert status("Throttle").state is SyncState.ABSENT


def test_a_bundles_custom_resources(tmp_path):
    name = "throttles.schedule.k8s.everpeace.github.com"
    changes = {
        "custom-resource-definitions.json": {"items": [{"metadata": {"name": name}}]},
        f"custom-resources/{name}/a.yaml": [throttle("a/t", {})],
    }
    snapshot = load(write_folder(tmp_path / "whole", bundle(changes)))
    assert [each.key for each in snapshot.throttles] == ["a/t"]
    assert snapshot.sync_status("Throttle").is_cluster_wide
    changes["custom-resources/custom-resources-errors.json"] = {f"{name}/b": "timeout"}
    assert not load(write_folder(tmp_path / "failed", bundle(changes))).sync_status("Throttle").covers("b")


def test_an_object_that_redaction_spoiled_is_reported(ullage, tmp_path):
    changes = {"pods/b.json": listing("Pod", pod("b/q", "n", cpu="***HIDDEN***"))}
    result = ullage("nodes", "--from", write_folder(tmp_path / "in", bundle(changes)))
    assert "1 unreadable Pod left out, so free room may be overstated: b/q" in result.err


def test_a_repository_with_similar_folder_names_is_not_a_dump(tmp_path):
    files = {"cluster-resources/n.yaml": NODE, "namespaces/a/apps/p.yaml": POD_A}
    assert free_cpu(write_folder(tmp_path / "in", files)) == 3000


# OpenShift


def test_a_must_gather_holds_only_the_namespaces_that_it_was_asked_for(ullage, tmp_path):
    files = {
        "cluster-scoped-resources/core/nodes/n.yaml": NODE,
        "namespaces/a/a.yaml": namespace("a"),
        "namespaces/a/core/pods.yaml": listing("Pod", POD_A, SMALL, HUGE),
        "namespaces/a/core/secrets.yaml": b"never: [read",
        "namespaces/a/pods/p/p.yaml": POD_A,
        "namespaces/a/pods/p/app/app/logs/current.log": b"\xff",
        "namespaces/b/pods/q/q.yaml": POD_B,
        "etcd_info/member_list.json": {"members": []},
    }
    files = {f"quay-io-image/{name}": content for name, content in files.items()}
    folder = write_folder(tmp_path / "in", {**files, "timestamp": b"today"})
    snapshot = load(folder)
    assert {each.name for each in snapshot.pods} == {"p", "q", "small", "huge"}
    assert (snapshot.sync_status("Pod").dumped_namespaces, free_cpu(folder)) == (("a",), None)
    assert ullage("why", "a/small", "--from", folder).status == 3
    result = ullage("why", "a/huge", "--from", folder)
    assert result.status == 1
    assert "in the must-gather, passed over 5 files" in result.err


# Archives


@pytest.mark.parametrize("pack", [as_tar, as_gzipped_tar, as_zip])
def test_an_archive_is_read_from_a_file_or_a_pipe_without_unpacking(ullage, save, monkeypatch, tmp_path, pack):
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    content = pack({**bundle(), "../outside.txt": b"", "bundle/cluster-resources/pods/._a.json": b"\0"})
    path = save(content)
    before = set(tmp_path.rglob("*"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(Pipe(content)))
    for given in (path, "-"):
        assert ullage("nodes", "-o", "json", "--from", given).rows("nodes")["n"]["free"]["cpu"] == 2.5
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("pack", [as_tar, as_gzipped_tar, as_zip])
def test_an_archive_that_is_cut_short_is_refused(save, pack):
    content = pack({"n.json": NODE, "p.json": POD_A, "q.json": POD_B})
    used = len(content.rstrip(b"\0"))
    for length in [*range(tarfile.BLOCKSIZE, used, tarfile.BLOCKSIZE // 2), used // 2, used - 1]:
        with pytest.raises(UllageError, match="cut short or damaged"):
            load(save(content[:length]))


@pytest.mark.parametrize(
    ("pack", "limit", "message"),
    [
        (as_gzipped_tar, "MAX_ARCHIVE_ENTRIES", "more than 5 entries"),
        (as_zip, "MAX_ARCHIVE_ENTRIES", "more than 5 entries"),
        (as_gzipped_tar, "MAX_KEPT_BYTES", "MiB of YAML and JSON"),
        (as_zip, "MAX_KEPT_BYTES", "MiB of YAML and JSON"),
        (as_gzipped_tar, "MAX_ARCHIVE_BYTES", "unpacks to more than"),
    ],
)
def test_an_archive_over_a_limit_is_refused(save, monkeypatch, pack, limit, message):
    monkeypatch.setattr(archives, limit, 5)
    with pytest.raises(UllageError, match=message):
        load(save(pack(bundle())))


def test_a_link_in_an_archive_is_not_followed(save, dump):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        link = tarfile.TarInfo("link.json")
        link.type = tarfile.SYMTYPE
        link.linkname = str(dump(NODE))
        archive.addfile(link)
    with pytest.raises(UllageError, match="holds no Kubernetes objects"):
        load(save(content.getvalue()))


def test_gzipped_objects_are_read_and_a_gzipped_recording_is_named(save):
    assert free_cpu(save(gzip.compress(json.dumps([NODE, POD_A]).encode()))) == 3000
    with pytest.raises(UllageError, match="is a recording; give its path alone"):
        load(save(gzip.compress(b'{"format":"ullage-recording","version":1}\n')))
