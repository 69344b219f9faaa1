"""Small random clusters and pods that exercise every filter and score."""

from tests.live.plane import PACKER
from tests.manifests import manifest, node, node_selector_for

HOSTNAME, ZONE, GPU = "kubernetes.io/hostname", "topology.kubernetes.io/zone", "example.com/gpu"
APPS, ZONES, PRIORITIES = ("web", "db", "cache"), "abc", {"low": -5, "mid": 100, "high": 1000, "polite": 2000}
IMAGES = {"big:1": 900, "large:latest": 400, "small:1": 30}
TAINTS = [
    ("gpu", "", "NoSchedule"),
    ("team", "x", "NoSchedule"),
    ("spot", "", "PreferNoSchedule"),
    ("old", "1", "PreferNoSchedule"),
]
CLAIMS = ("zonal", "labelled", "solo", "local", "unbound", "missing", "orphan")
REQUIRED, PREFERRED = (f"{word}DuringSchedulingIgnoredDuringExecution" for word in ("required", "preferred"))


def priority_classes():
    for name, value in PRIORITIES.items():
        policy = "Never" if name == "polite" else "PreemptLowerPriority"
        yield manifest("PriorityClass", name, {"test": "true"}, value=value, preemptionPolicy=policy)


def cluster(chance):
    yield from (_node(chance, f"n{number}") for number in range(chance.randint(3, 9)))
    yield manifest(
        "StorageClass", "late", provisioner="kubernetes.io/no-provisioner", volumeBindingMode="WaitForFirstConsumer"
    )
    for namespace in "ab":
        yield from _storage(chance, namespace)
        for app in APPS:
            selector = {"matchLabels": {"app": app}}
            template = {"metadata": {"labels": {"app": app}}, "spec": {"containers": [{"name": "c", "image": "x"}]}}
            yield manifest(
                "ReplicaSet", f"{namespace}/{app}", spec={"replicas": 0, "selector": selector, "template": template}
            )
            if chance.random() < 0.4:
                chosen = chance.choice([{"app": app}, {"app": app, "rev": "1"}, {"rev": "2"}])
                yield manifest("Service", f"{namespace}/{app}", spec={"clusterIP": "None", "selector": chosen})
            if chance.random() < 0.4:
                status = {
                    "disruptionsAllowed": chance.randint(0, 1),
                    "currentHealthy": 1,
                    "desiredHealthy": 1,
                    "expectedPods": 1,
                }
                yield manifest("PodDisruptionBudget", f"{namespace}/{app}", spec={"selector": selector}, status=status)


def _node(chance, name):
    labels = {HOSTNAME: name, "disk": chance.choice(["ssd", "hdd"]), "generation": str(chance.randint(1, 5))}
    labels |= {ZONE: chance.choice(ZONES)} if chance.random() < 0.85 else {}
    taints = [dict(zip(("key", "value", "effect"), t, strict=True)) for t in TAINTS if chance.random() < 0.12]
    more = {"pods": str(chance.choice([4, 8, 110, 110]))} | ({GPU: "4"} if chance.random() < 0.4 else {})
    size = f"{chance.randint(2000, 9000)}m", f"{chance.randint(3000, 17000)}Mi"
    made = node(name, *size, labels, more=more, taints=taints, unschedulable=chance.random() < 0.08)
    made["status"]["images"] = [
        {"names": [i], "sizeBytes": mb << 20} for i, mb in IMAGES.items() if chance.random() < 0.4
    ]
    return made


def _storage(chance, namespace):
    def claim(name, volume="", modes=("ReadWriteOnce",), storage_class=""):
        spec = {"accessModes": modes, "resources": {"requests": {"storage": "2Gi"}}, "storageClassName": storage_class}
        done = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}} if volume else {}
        return manifest(
            "PersistentVolumeClaim", f"{namespace}/{name}", metadata=done, spec=spec | {"volumeName": volume}
        )

    def volume(name, labels=None, size="2Gi", **spec):
        spec |= {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": size}, "hostPath": {"path": "/data"}}
        return manifest("PersistentVolume", f"{name}-{namespace}", labels, spec=spec, status={"phase": "Available"})

    yield volume("zonal", nodeAffinity={"required": node_selector_for(ZONE, "In", chance.choice(ZONES))})
    yield volume(
        "labelled", {chance.choice([ZONE, "failure-domain.beta.kubernetes.io/zone"]): chance.choice(["a", "b__c"])}
    )
    yield volume("solo")
    here = {"required": node_selector_for(HOSTNAME, "In", f"n{chance.randint(0, 4)}")}
    yield volume("local", size="1Gi", storageClassName="late", nodeAffinity=here)  # Too small, since no binder runs.
    yield from (claim(name, f"{name}-{namespace}") for name in ("zonal", "labelled", "orphan"))
    yield from (
        claim(f"solo-{namespace}", f"solo-{namespace}", ["ReadWriteOncePod"]),
        claim("unbound"),
        claim("local", storage_class="late"),
    )


def pod(chance, name):
    def sometimes(odds, make):
        return [make() for _ in range(chance.randint(1, 2))] if chance.random() < odds else []

    def weighted(field, make):
        return lambda: {"weight": chance.randint(1, 100), field: make()}

    def pod_side(odds):
        term = lambda: _pod_term(chance)  # noqa: E731
        return {REQUIRED: sometimes(odds, term), PREFERRED: sometimes(0.15, weighted("podAffinityTerm", term))}

    app, node_terms = chance.choice(APPS), sometimes(0.15, lambda: _node_term(chance))
    nodes = {PREFERRED: sometimes(0.15, weighted("preference", lambda: _node_term(chance)))}
    spread = {(one["topologyKey"], one["whenUnsatisfiable"]): one for one in sometimes(0.3, lambda: _spread(chance))}
    spec = {
        "containers": [_container(chance, f"c{at}") for at in range(chance.choice([1, 1, 2]))],
        "initContainers": [
            _container(chance, "init") | chance.choice([{}, {"restartPolicy": "Always"}])
            for _ in range(chance.random() < 0.2)
        ],
        "nodeSelector": {"disk": "ssd"} if chance.random() < 0.15 else {},
        "affinity": {
            "nodeAffinity": nodes | ({REQUIRED: {"nodeSelectorTerms": node_terms}} if node_terms else {}),
            "podAffinity": pod_side(0.08),
            "podAntiAffinity": pod_side(0.1),
        },
        "tolerations": sometimes(0.3, lambda: _toleration(chance)),
        "topologySpreadConstraints": list(spread.values()),
        "volumes": [
            {"name": claim, "persistentVolumeClaim": {"claimName": claim}}
            for claim in set(sometimes(0.15, lambda: chance.choices(CLAIMS, [4, 4, 4, 1, 1, 1, 1])[0]))
        ],
        "priorityClassName": chance.choice(["", "", "low", *PRIORITIES]),
        "schedulerName": PACKER if chance.random() < 0.2 else "default-scheduler",
        "terminationGracePeriodSeconds": 0,
    }
    spec["volumes"].sort(key=str)
    if chance.random() < 0.06:
        spec["resources"] = {"requests": chance.choice([{"cpu": "5"}, {"cpu": "4600m", "memory": "9300Mi"}])}
    # With a controller of another uid, the real ReplicaSet neither adopts the pod nor counts it.
    kind = chance.choice(["ReplicaSet", "Other"])
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": app, "uid": "another", "controller": True}
    labels, metadata = {"app": app, "rev": chance.choice("12")}, {"ownerReferences": [owner]}
    namespace = chance.choice("aab")
    # In preemption, the real scheduler takes a ReadWriteOncePod claim for its namesake in another namespace.
    for volume in spec["volumes"]:
        volume["persistentVolumeClaim"]["claimName"] = volume["name"].replace("solo", f"solo-{namespace}")
    return manifest("Pod", f"{namespace}/{name}", labels, metadata=metadata, spec=spec)


def _container(chance, name):
    sizes = {"cpu": f"{chance.choice([0, 100, 350, 700, 1500])}m", "memory": f"{chance.choice([0, 128, 900, 3000])}Mi"}
    gpus = {GPU: str(chance.randint(1, 3))} if chance.random() < 0.08 else {}
    requests = {resource: size for resource, size in sizes.items() if chance.random() < 0.8}
    port = {
        "containerPort": 80,
        "hostPort": 80 + len(name) + int(name == "c1") * 5,
        "protocol": chance.choice(["TCP", "UDP"]),
    }
    port["hostIP"] = chance.choice(["", "127.0.0.1", "127.0.0.2"])
    return {
        "name": name,
        "image": chance.choice(["other", "large", *IMAGES]),
        "resources": {"requests": requests | gpus, "limits": gpus},
        "ports": [port] * (chance.random() < 0.15),
    }


def _toleration(chance):
    key, value, effect = chance.choice([*TAINTS, ("node.kubernetes.io/unschedulable", "", "NoSchedule")])
    return chance.choice(
        [{"operator": "Exists"}, {"key": key, "operator": "Exists"}, {"key": key, "value": value, "effect": effect}]
    )


def _node_term(chance):
    if chance.random() < 0.25:
        fields = [
            {"key": "metadata.name", "operator": chance.choice(["In", "In", "NotIn"]), "values": [f"n{n}"]}
            for n in chance.choices(range(4), k=chance.choice([1, 1, 2]))
        ]
        return {"matchFields": fields}
    options = [
        (ZONE, "In", *chance.sample(ZONES, 2)),
        (ZONE, "NotIn", "a"),
        (ZONE, "Exists"),
        ("generation", "Gt", "2"),
        ("generation", "Lt", "4"),
    ]
    return node_selector_for(*chance.choice(options))["nodeSelectorTerms"][0]


def _selector(chance):
    among = {
        "matchExpressions": [
            {"key": "app", "operator": chance.choice(["In", "NotIn"]), "values": chance.sample(APPS, 2)}
        ]
    }
    chosen = chance.choices([{"matchLabels": {"app": chance.choice(APPS)}}, among, {}, None], [12, 4, 1, 1])[0]
    return {"labelSelector": chosen} | ({"matchLabelKeys": ["rev"]} if chosen and chance.random() < 0.2 else {})


def _pod_term(chance):
    named = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "b"}}}
    scope = chance.choice([{}, {}, {}, {"namespaces": ["a", "b"]}, {"namespaceSelector": {}}, named])
    return {"topologyKey": chance.choice([HOSTNAME, HOSTNAME, ZONE])} | _selector(chance) | scope


def _spread(chance):
    hard = chance.random() < 0.5
    return _selector(chance) | {
        "topologyKey": chance.choice([HOSTNAME, ZONE]),
        "maxSkew": chance.randint(1, 2),
        "whenUnsatisfiable": "DoNotSchedule" if hard else "ScheduleAnyway",
        "minDomains": chance.choice([None, None, 4]) if hard else None,
        "nodeAffinityPolicy": chance.choice([None, "Ignore"]),
        "nodeTaintsPolicy": chance.choice([None, "Honor"]),
    }
