"""Builds the objects that releases hold."""

from tests.manifests import deployment, manifest, pod, workload

CREATED = {"creationTimestamp": "2026-01-01T00:00:00Z"}
NO_ATTACH_LIMITS = manifest("CSINode", "n", apiVersion="storage.k8s.io/v1", spec={"drivers": []})
"""Without any CSINode in a dump, Ullage can't tell whether a node can attach a volume."""


def autoscaler(name, minimum, kind="Deployment"):
    target = {"apiVersion": "apps/v1", "kind": kind, "name": name}
    spec = {"scaleTargetRef": target, "minReplicas": minimum, "maxReplicas": 50}
    return manifest("HorizontalPodAutoscaler", f"a/{name}", spec=spec)


def rollout(key, replicas, strategy=None, **pod_options):
    document = deployment(key, replicas, strategy or {"canary": {}}, **pod_options)
    return document | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}


def borrowing_rollout(key, replicas, lender, **reference):
    document = rollout(key, replicas)
    del document["spec"]["template"]
    document["spec"]["workloadRef"] = {"apiVersion": "apps/v1", "kind": "Deployment", "name": lender, **reference}
    return document


def owned_by(document, kind, name, api_version="apps/v1"):
    owner = {"apiVersion": api_version, "kind": kind, "name": name, "controller": True}
    document["metadata"]["ownerReferences"] = [owner]
    return document


def running_pods(name, count, hash_label="pod-template-hash", **pod_options):
    """Return the pods of a Deployment, or with Argo's label those of a Rollout. They are on the node `n`."""
    labels = {"app": name, hash_label: "h"}
    pods = [pod(f"a/{name}-h-{number}", "n", labels=labels, **pod_options) for number in range(count)]
    return [owned_by(document, "ReplicaSet", f"{name}-h") for document in pods]


def hook(document, events, annotation="helm.sh/hook"):
    document["metadata"]["annotations"] = {annotation: events}
    return document


def custom(api_version, kind, **spec):
    return manifest(kind, "a/custom", apiVersion=api_version, spec=spec)


def storage_class(name, mode="WaitForFirstConsumer", provisioner="disks.example.com", default=False, **fields):
    annotations = {"storageclass.kubernetes.io/is-default-class": str(default).lower()}
    metadata = {"annotations": annotations}
    return manifest("StorageClass", name, metadata=metadata, provisioner=provisioner, volumeBindingMode=mode, **fields)


def claim_spec(size, class_name=None):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    return spec if class_name is None else spec | {"storageClassName": class_name}


def claim(name, size, class_name=None, **metadata):
    return manifest("PersistentVolumeClaim", f"a/{name}", metadata=metadata, spec=claim_spec(size, class_name))


def stateful_set(replicas, size, class_name=None, **pod_options):
    document = workload("StatefulSet", "a/db", replicas, **{"cpu": "100m", "memory": "1Mi"} | pod_options)
    document["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim_spec(size, class_name)}]
    return document


def service(name, kind="ClusterIP", ports=1, **spec):
    port_list = [{"name": f"p{number}", "port": 80 + number} for number in range(ports)]
    return manifest("Service", f"a/{name}", spec={"type": kind, "ports": port_list, **spec})
