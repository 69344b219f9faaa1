"""Small builders for the objects that tests need."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

from ullage.model.sync_status import SyncState, SyncStatus
from ullage.registry import all_kinds, kinds_by_key
from ullage.sources.store import Store

NOW = datetime(2026, 1, 15, 12, tzinfo=UTC)
GI = 1024**3


def manifest(kind, key, labels=None, **parts):
    namespace, _, name = key.rpartition("/")
    metadata = {"name": name, "labels": labels or {}} | ({"namespace": namespace} if namespace else {})
    version = kinds_by_key()[kind].api_version if kind in all_kinds() else parts.pop("apiVersion", "v1")
    return {"apiVersion": version, "kind": kind, "metadata": metadata | parts.pop("metadata", {}), **parts}


def node(name, cpu="4", memory="8Gi", labels=None, ready="True", address=None, more=None, **spec):
    size = {"cpu": cpu, "memory": memory, "pods": "110"} | (more or {})
    status = {"allocatable": size, "capacity": size, "conditions": [{"type": "Ready", "status": ready}]}
    status["addresses"] = [{"type": "InternalIP", "address": address}] if address else []
    return manifest("Node", name, labels, spec=spec, status=status)


def container(name="app", limits=None, **requests):
    return {"name": name, "image": "pause", "resources": {"requests": requests, "limits": limits or {}}}


def sidecar(name="sidecar", **requests):
    return container(name, **requests) | {"restartPolicy": "Always"}


def pod(key, on=None, cpu="1", memory="1Gi", labels=None, status=None, **spec):
    spec = {"containers": [container(cpu=cpu, memory=memory)], "terminationGracePeriodSeconds": 0} | spec
    made = manifest("Pod", key, labels, spec=spec | ({"nodeName": on} if on else {}))
    return made | {"status": {"phase": "Running"} | (status or {})} if on or status else made


def refused(key, message, **more):
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    return pod(key, status={"phase": "Pending", "conditions": [condition]}, **more)


def throttle_amount(pods=None, **requests):
    return {"resourceRequests": requests} | ({} if pods is None else {"resourceCounts": {"pod": pods}})


def throttle(key, threshold, used=None, overrides=(), terms=({},), throttler="kube-throttler"):
    spec = {
        "throttlerName": throttler,
        "selector": {"selectorTerms": list(terms)},
        "threshold": throttle_amount(**threshold),
        "temporaryThresholdOverrides": list(overrides),
    }
    made = manifest("Throttle" if "/" in key else "ClusterThrottle", key, spec=spec)
    calculated = {"threshold": spec["threshold"], "calculatedAt": "2026-01-15T00:00:00Z"}
    status = {"used": throttle_amount(**used or {}), "calculatedThreshold": calculated}
    return made if used is None else made | {"status": status}


def quota(key, hard, used=None, kind="ResourceQuota", **more):
    made = manifest(kind, key, spec={"hard": hard}, **more)
    return made if used is None else made | {"status": {"hard": hard, "used": used}}


def namespace(name, **labels):
    return manifest("Namespace", name, labels)


def gated_namespace(name):
    return manifest("Namespace", name, {"application-aware-quota/enable-gating": ""})


def deployment(key, replicas, strategy=None, **template):
    labels = {"app": key.partition("/")[2]}
    template = {"metadata": {"labels": labels}, "spec": pod(key, **template)["spec"]}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template, "strategy": strategy or {}}
    return manifest("Deployment", key, apiVersion="apps/v1", spec=spec)


def scheduler_config(key, scheduler="second", **arguments):
    plugin = {"name": "kube-throttler"}
    profile = {
        "schedulerName": scheduler,
        "plugins": {"multiPoint": {"enabled": [plugin]}},
        "pluginConfig": [plugin | {"args": arguments}],
    }
    configuration = {"kind": "KubeSchedulerConfiguration", "profiles": [{"schedulerName": "plain"}, profile]}
    return manifest("ConfigMap", key, data={"config.yaml": yaml.safe_dump(configuration), "password": "hunter2"})


def katalyst_offer(name, millicores, memory):
    prefix = "resource.katalyst.kubewharf.io/reclaimed_"
    allocatable = {f"{prefix}millicpu": millicores, f"{prefix}memory": memory}
    return manifest("CustomNodeResource", name, status={"resources": {"allocatable": allocatable}})


def decoded(document):
    return kinds_by_key()[document["kind"]].decode(json.dumps(document).encode())


def recorded(name):
    """The recorded cases beside the checkout, as parameters."""
    path = Path(__file__).parents[2] / f"shared/data/{name}/cases.json"
    if not path.exists():
        return [
            pytest.param(None, marks=pytest.mark.skip(reason=f"the recorded {name} cases are not beside the checkout"))
        ]
    return [pytest.param(case, id=case["name"]) for case in json.loads(path.read_text())]


def store_of(*documents):
    store = Store()
    for document in documents:
        store.put(document["kind"], [decoded(document)])
    for kind in all_kinds():
        store.set_sync_status(kind, SyncStatus(SyncState.CURRENT))
    return store


def snapshot_of(*documents):
    return store_of(*documents).snapshot()


def nodes_where(key, operator, *values):
    return {"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": operator, "values": values}]}]}


def workload(kind, key, replicas, **template):
    made = deployment(key, replicas, **template) | {"kind": kind}
    spec = {part: made["spec"][part] for part in ("selector", "template")}
    if kind == "Job":
        spec["template"]["spec"]["restartPolicy"] = "Never"
        return made | {"apiVersion": "batch/v1", "spec": {"parallelism": replicas, "template": spec["template"]}}
    return made | {"spec": spec | ({} if kind == "DaemonSet" else {"replicas": replicas})}


def taint(key, value="", effect="NoSchedule"):
    return {"key": key, "value": value, "effect": effect}


def spread(key, app="web", **more):
    selector = {"matchLabels": {"app": app}}
    return [{"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector} | more]


def requiring(side, rule):
    return {side: {"requiredDuringSchedulingIgnoredDuringExecution": rule}}


def peers(app, key="kubernetes.io/hostname"):
    return [{"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}]


def host(name, zone="a", labels=None, **more):
    return node(
        name, labels={"kubernetes.io/hostname": name, "topology.kubernetes.io/zone": zone} | (labels or {}), **more
    )
