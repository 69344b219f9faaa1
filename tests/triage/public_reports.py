"""Small clusters that are rebuilt from public reports of pods that would not run.

Each function returns the objects of one cluster, in which the workload `shop/app` is stuck. Its docstring has the
report's address and the right answer.
"""

from tests.manifests import container, deployment, manifest, pod, taint, workload, zoned_node
from tests.triage.reports import condition, created, event, starting_pod

NO_CRITICAL_QUOTA = (
    "insufficient quota to match these scopes: [{PriorityClass In [system-node-critical system-cluster-critical]}]"
)
UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized"


def nodes(*names, **options):
    return [created(zoned_node(name, **options), 600) for name in names]


def unscheduled(message):
    """Return the status of a pod that the scheduler has failed to place."""
    return {"phase": "Pending", "conditions": [condition("PodScheduled", "False", "Unschedulable", message)]}


def replica_set(revision, existing=1, ready=0, conditions=(), **pod_options):
    """Return a ReplicaSet of the Deployment `shop/app` that wants one pod."""
    document = workload("ReplicaSet", "shop/app", 1, **pod_options)
    document["metadata"] |= {
        "name": f"app-r{revision}",
        "annotations": {"deployment.kubernetes.io/revision": str(revision)},
    }
    document["spec"]["template"]["metadata"]["labels"]["pod-template-hash"] = f"r{revision}"
    document["status"] = {"replicas": existing, "readyReplicas": ready, "conditions": list(conditions)}
    return created(document, owner="Deployment/app")


def app_deployment(revision=1, existing=1, ready=0, strategy=None, **pod_options):
    """Return the Deployment `shop/app`, which wants one pod."""
    document = deployment("shop/app", 1, strategy, **pod_options)
    document["metadata"]["annotations"] = {"deployment.kubernetes.io/revision": str(revision)}
    return created(document | {"status": {"replicas": existing, "readyReplicas": ready}}, 300)


def replica(revision=1, suffix="a", minutes=30, **pod_options):
    labels = {"app": "app", "pod-template-hash": f"r{revision}"}
    document = pod(f"shop/app-r{revision}-{suffix}", labels=labels, **pod_options)
    return created(document, minutes, f"ReplicaSet/app-r{revision}")


def first_revision(status, on=None, **pod_options):
    """Return a Deployment with its ReplicaSet and its one pod."""
    return [app_deployment(**pod_options), replica_set(1, **pod_options), replica(on=on, status=status, **pod_options)]


def rollout(status, on=None, strategy=None, **pod_options):
    """Return a Deployment whose old pod runs on the node `a`, and whose new pod has this status."""
    return [
        app_deployment(2, existing=2, ready=1, strategy=strategy, **pod_options),
        replica_set(1, ready=1, **pod_options),
        replica_set(2, **pod_options),
        replica(1, minutes=300, on="a", **pod_options),
        replica(2, on=on, status=status, **pod_options),
    ]


def container_creating():
    return starting_pod("shop/any")["status"]


def claim(**spec):
    """Return the claim `shop/data`. It is bound if `spec` names a volume."""
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "8Gi"}}} | spec
    document = manifest("PersistentVolumeClaim", "shop/data", spec=spec, status={"phase": "Pending"})
    if "volumeName" in spec:
        document["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
        document["status"] = {"phase": "Bound"}
    return created(document)


def bound_claim(mode="ReadWriteOnce"):
    """Return the claim `shop/data` and its volume, which any node can attach."""
    spec = {
        "accessModes": [mode],
        "capacity": {"storage": "8Gi"},
        "claimRef": {"namespace": "shop", "name": "data"},
        "csi": {"driver": "disks.example.com", "volumeHandle": "disk-1"},
    }
    volume = manifest("PersistentVolume", "pvc-1", spec=spec, status={"phase": "Bound"})
    return [claim(volumeName="pvc-1", accessModes=[mode]), volume]


def data_volume():
    return [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]


def volume_held_by_old_pod():
    """https://github.com/harvester/vm-import-controller/issues/23

    The new pod needs a ReadWriteOnce volume that the old pod has on another node, and the rollout keeps the old pod
    until the new one is ready. That never ends by itself. The Recreate strategy ends it.
    """
    message = 'Multi-Attach error for volume "pvc-1" Volume is already used by pod(s) app-r1-a'
    return [
        *nodes("a", "b"),
        *bound_claim(),
        *rollout(container_creating(), on="b", volumes=data_volume()),
        event("Pod/shop/app-r2-a", "FailedAttachVolume", message, "attachdetach-controller", minutes=29),
    ]


def host_port_held_by_old_pod():
    """https://github.com/newrelic/nri-kubernetes/issues/356

    On the only node, the old pod has the host port that the new one needs. The rollout must stop the old pod first.
    """
    containers = [container(cpu="100m") | {"ports": [{"containerPort": 8089, "hostPort": 8089}]}]
    message = "0/1 nodes are available: 1 node(s) didn't have free ports for the requested pod ports."
    return [*nodes("a"), *rollout(unscheduled(message), containers=containers, hostNetwork=True)]


def critical_priority_without_quota():
    """https://github.com/odigos-io/odigos/issues/1321

    GKE admits a pod of a system priority class only where a ResourceQuota has that scope, and the namespace has none.
    No quota is used up. Create one with that scope, or use another class.
    """
    daemon_set = workload("DaemonSet", "shop/app", 2, priorityClassName="system-node-critical")
    daemon_set["status"] = {"desiredNumberScheduled": 2, "currentNumberScheduled": 0, "numberReady": 0}
    return [
        *nodes("a", "b", labels={"cloud.google.com/gke-nodepool": "main"}),
        manifest("PriorityClass", "system-node-critical", value=2000001000),
        created(daemon_set),
        event("DaemonSet/shop/app", "FailedCreate", f"Error creating: {NO_CRITICAL_QUOTA}", "daemonset-controller"),
    ]


def node_name_against_selector():
    """https://github.com/kubernetes/kubernetes/issues/43846

    The template names a node that its own selector rules out. The scheduler is bypassed, so that node's kubelet
    rejects each pod, and the controller makes another. Remove `nodeName`, or correct the selector.
    """
    spec = {"on": "a", "nodeSelector": {"disk": "ssd"}}
    status = {"phase": "Failed", "reason": "NodeAffinity", "message": "Pod was rejected: Predicate NodeAffinity failed"}
    return [
        *nodes("a"),
        *nodes("b", labels={"disk": "ssd"}),
        app_deployment(existing=0, **spec),
        replica_set(1, existing=0, **spec),
        *[replica(suffix=number, minutes=number / 10, status=status, **spec) for number in range(1, 41)],
    ]


def nodes_never_initialized():
    """https://github.com/SovereignCloudStack/k8s-cluster-api-provider/issues/196

    The cloud controller manager has not taken its taint off any node. Repair that. Do not tolerate the taint.
    """
    message = f"0/2 nodes are available: 2 node(s) had untolerated taint {{{UNINITIALIZED}: true}}."
    return [*nodes("a", "b", taints=[taint(UNINITIALIZED, "true")]), *first_revision(unscheduled(message))]


def no_default_storage_class():
    """https://github.com/prometheus-community/helm-charts/issues/4946

    The claim names no StorageClass, and the one that exists is not the default. Name it, or make it the default.
    """
    message = "0/2 nodes are available: pod has unbound immediate PersistentVolumeClaims."
    no_class = "no persistent volumes available for this claim and no storage class is set"
    return [
        *nodes("a", "b"),
        manifest("StorageClass", "block", provisioner="disks.example.com", volumeBindingMode="Immediate"),
        claim(),
        *first_revision(unscheduled(message), volumes=data_volume()),
        event("PersistentVolumeClaim/shop/data", "FailedBinding", no_class, "persistentvolume-controller", 1, "Normal"),
    ]


def stateful_set(pod_status, template_options, **pod_options):
    """Return a StatefulSet, and its pod from an earlier template."""
    document = workload("StatefulSet", "shop/app", 1, **template_options)
    document["status"] = {"replicas": 1, "currentRevision": "app-old", "updateRevision": "app-new"}
    labels = {"app": "app", "controller-revision-hash": "app-old"}
    old_pod = pod("shop/app-0", labels=labels, status=pod_status, **pod_options)
    return [created(document), created(old_pod, owner="StatefulSet/app")]


def corrected_stateful_set():
    """https://github.com/kubernetes/kubernetes/issues/120123

    The template is corrected already, but a StatefulSet does not replace a pod that is not ready. Delete the pod.
    """
    status = unscheduled("0/2 nodes are available: 2 Insufficient memory.")
    return [*nodes("a", "b"), *stateful_set(status, {"memory": "1Gi"}, memory="900Gi")]


def memory_limit_in_millibytes():
    """https://github.com/kubernetes/kubernetes/issues/49442

    The memory limit ends in `m`, which is a thousandth of a byte, so the sandbox is killed at once. Write `Mi`.
    """
    containers = [container(limits={"memory": "256m"}, cpu="100m", memory="256m")]
    message = (
        "Failed to create pod sandbox: rpc error: code = Unknown desc = failed to create containerd task: "
        "OCI runtime create failed: runc create failed: unable to start container process: "
        "can't get final child's PID from pipe: EOF: unknown"
    )
    return [
        *nodes("a", "b"),
        *first_revision(container_creating(), on="a", containers=containers),
        event("Pod/shop/app-r1-a", "FailedCreatePodSandBox", message),
    ]


def init_container_runs_as_root():
    """https://github.com/DandyDeveloper/charts/issues/390

    The init container must not run as root, and its image does. The main container only waits for it.
    """
    refused = {
        "reason": "CreateContainerConfigError",
        "message": "container has runAsNonRoot and image will run as root",
    }
    status = {
        "phase": "Pending",
        "initContainerStatuses": [{"name": "prepare", "state": {"waiting": refused}}],
        "containerStatuses": [{"name": "app", "state": {"waiting": {"reason": "PodInitializing"}}}],
    }
    spec = {"initContainers": [container("prepare")], "securityContext": {"runAsNonRoot": True}}
    return [
        *nodes("a", "b"),
        *first_revision(status, on="a", **spec),
        event("Pod/shop/app-r1-a", "Failed", f"Error: {refused['message']}"),
    ]


def default_limit_below_request():
    """https://github.com/hashicorp/terraform-provider-kubernetes/pull/783

    The init container asks for 256Mi and sets no limit. The LimitRange gives it 256M, which is less, so the pod is
    invalid. The limit is not in the template, so the answer must name the LimitRange.
    """
    spec = {"initContainers": [container("prepare", memory="256Mi")]}
    spec["containers"] = [container(limits={"memory": "256Mi"}, memory="128Mi")]
    message = (
        'Pod "app-r1-x7k2p" is invalid: spec.initContainers[0].resources.requests: Invalid value: "256Mi": '
        "must be less than or equal to memory limit of 256M"
    )
    defaults = {"type": "Container", "default": {"memory": "256M"}, "defaultRequest": {"memory": "64M"}}
    return [
        *nodes("a", "b"),
        manifest("LimitRange", "shop/team-defaults", spec={"limits": [defaults]}),
        app_deployment(existing=0, **spec),
        replica_set(1, 0, conditions=[condition("ReplicaFailure", "True", "FailedCreate", message)], **spec),
        event("ReplicaSet/shop/app-r1", "FailedCreate", f"Error creating: {message}", "replicaset-controller"),
    ]
