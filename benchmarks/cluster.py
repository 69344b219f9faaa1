"""A large cluster for the benchmarks: written straight into etcd, which is far quicker than through the API."""

import base64
import hashlib
import itertools
import json
import time

_NAMESPACES, _APPS = 200, 5000
_SIZES = [("100m", "128Mi"), ("500m", "1Gi"), ("1", "2Gi"), ("2", "8Gi"), ("4", "15Gi")]
_STAMP = "2026-01-01T00:00:00Z"


def start(plane, nodes, pods):
    plane.start_etcd()
    records = _records(nodes, pods)
    while batch := list(itertools.islice(records, 128)):
        puts = [{"requestPut": {"key": _b64(f"/registry/{key}"), "value": _b64(json.dumps(v))}} for key, v in batch]
        plane.http.post(
            f"{plane.etcd}/v3/kv/txn", json={"success": puts}, headers={"Authorization": None}
        ).raise_for_status()
    plane.start_api_server(seconds=600)


def churn(call, nodes, rate, stop):
    """Create, start and delete pods at `rate` writes a second until `stop` is set. Gives the rate reached."""
    pods, began, writes, alive = "/api/v1/namespaces/default/pods", time.monotonic(), 0, []
    while not stop.wait(max(0, began + writes / rate - time.monotonic())):
        spec = _spec(1) | {"nodeName": nodes[writes % len(nodes)]}
        alive.append(call("POST", pods, {"metadata": {"generateName": "churn-"}, "spec": spec})["metadata"]["name"])
        call("PATCH", f"{pods}/{alive[-1]}/status", {"status": {"phase": "Running"}})
        writes += 2
        if len(alive) > 100:
            call("DELETE", f"{pods}/{alive.pop(0)}")
            writes += 1
    reached = writes / (time.monotonic() - began)
    for name in alive:
        call("DELETE", f"{pods}/{name}")
    return reached


def _b64(text):
    return base64.b64encode(text.encode()).decode()


def _object(kind, name, spec, status, **metadata):
    metadata |= {"name": name, "uid": hashlib.sha1(name.encode()).hexdigest(), "creationTimestamp": _STAMP}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": spec, "status": status}


def _records(nodes, pods):
    for number in range(_NAMESPACES):
        yield f"namespaces/team-{number}", _object("Namespace", f"team-{number}", {}, {})
    size = {"cpu": "63500m", "memory": "263921000Ki", "pods": "110", "ephemeral-storage": "500Gi"}
    for number in range(nodes):
        name, status = f"node-{number:05}", {"allocatable": size, "conditions": [{"type": "Ready", "status": "True"}]}
        labels = {"kubernetes.io/hostname": name, "topology.kubernetes.io/zone": f"zone-{number % 3}"}
        yield f"minions/{name}", _object("Node", name, {}, status, labels=labels)
    for number in range(pods):
        replica, app = divmod(number, _APPS)
        name, namespace = f"app-{app}-{replica}", f"team-{app % _NAMESPACES}"
        spec = _spec(app) | {"nodeName": f"node-{(app + 7 * replica) % nodes:05}"}
        status = _status(name, spec["containers"][0]["image"])
        managed = [
            {"manager": who, "operation": "Update", "fieldsType": "FieldsV1", "fieldsV1": _managed_fields(part)}
            for who, part in (("kube-controller-manager", {"spec": spec}), ("kubelet", {"status": status}))
        ]
        pod = _object(
            "Pod", name, spec, status, namespace=namespace, labels={"app": f"app-{app}"}, managedFields=managed
        )
        yield f"pods/{namespace}/{name}", pod


def _spec(app):
    cpu, memory = _SIZES[app % len(_SIZES)]
    container = {
        "name": "main",
        "image": f"registry.example/app-{app}:1.0",
        "env": [{"name": f"SETTING_{n}", "value": f"value-{n}-app-{app}"} for n in range(8)],
        "resources": {"requests": {"cpu": cpu, "memory": memory}, "limits": {"memory": memory}},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}},
    }
    taints = (f"node.kubernetes.io/{why}" for why in ("not-ready", "unreachable"))
    tolerations = [{"key": key, "operator": "Exists", "effect": "NoExecute"} for key in taints]
    return {"containers": [container], "tolerations": tolerations, "terminationGracePeriodSeconds": 0}


def _status(name, image):
    digest = hashlib.sha256(name.encode()).hexdigest()
    container = {"name": "main", "image": image, "imageID": f"{image}@sha256:{digest}", "containerID": digest[::-1]}
    kinds = ("Initialized", "Ready", "ContainersReady", "PodScheduled")
    return {
        "phase": "Running",
        "conditions": [{"type": kind, "status": "True", "lastTransitionTime": _STAMP} for kind in kinds],
        "containerStatuses": [container | {"ready": True, "state": {"running": {"startedAt": _STAMP}}}],
    }


def _managed_fields(value):
    """Half of a real pod's size."""
    if isinstance(value, dict):
        return {f"f:{key}": _managed_fields(item) for key, item in value.items()}
    if isinstance(value, list):
        return {f'k:{{"name":"{item.get("name", at)}"}}': _managed_fields(item) for at, item in enumerate(value)}
    return {}
