import pytest

from tests.manifests import NOW, pod

ZONE = "topology.kubernetes.io/zone"


def member(key, on=None, kind="Deployment", **more):
    """Of the workload that its name begins with."""
    name = key.partition("/")[2].rpartition("-")[0]
    made = pod(key, on, labels={"app": name, "pod-template-hash": "h"}, **more)
    owner = {"kind": "ReplicaSet", "name": f"{name}-h"} if kind == "Deployment" else {"kind": kind, "name": name}
    made["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    return made


@pytest.fixture
def whatif(ullage, dump):
    def whatif(objects, *options, add=()):
        added = ["--add", dump(*add, name="new.json")] if add else []
        answer = ullage("whatif", "--from", dump(*objects), f"--at={NOW.isoformat()}", *added, *options, "-o", "json")
        assert answer.status == 2 or answer.status == {True: 0, False: 1, None: 3}[answer.json["fits"]]
        return answer.err if answer.status == 2 else answer.json

    return whatif


def homes(answer):
    return {row["pod"]: row["node"] for row in answer["placed"]}


def left(answer):
    return [row["pod"] for row in answer["unplaced"]]
