"""Gives new pods their claims, as the controllers of StatefulSets and of ephemeral volumes would."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import structs

from ullage.model.pod import Pod
from ullage.model.snapshot import Snapshot
from ullage.model.storage import PersistentVolumeClaim, PlannedClaim
from ullage.model.workload import ManifestWorkload
from ullage.quota.kinds import RESOURCE_QUOTA
from ullage.quota.object_admission import is_for_attributes_class
from ullage.sources.kinds import PERSISTENT_VOLUME_CLAIM
from ullage.sources.store import Store
from ullage.triage.apply.volumes import Provisioner


class NewPods(NamedTuple):
    """The templates of some new pods of one workload."""

    templates: list[Pod]
    """One for each pod. They are all the same object, unless the pods have claims of their own."""
    not_evaluated: Sequence[str] = ()
    cautions: Sequence[str] = ()


def pod_names(workload: ManifestWorkload) -> list[str]:
    """Return a name for each replica. Those of a StatefulSet are the real ones, by which its claims are found."""
    name = workload.pod.name
    if workload.kind == "Pod":
        return [name]
    return [f"{name}-{workload.first_ordinal + number}" for number in range(workload.replicas or 0)]


def new_pods(store: Store, workload: ManifestWorkload, names: Sequence[str], replaced: Sequence[Pod] = ()) -> NewPods:
    """Return the pods of these names, and put the claims that they need and that don't exist yet into the store.

    `replaced` are the pods that are deleted first. Their ephemeral volumes go with them.
    """
    if not workload.new_claims or not names:
        return NewPods([workload.pod] * len(names))
    snapshot = store.snapshot()
    planner = _ClaimPlanner(snapshot, workload)
    old_pods = iter(replaced)
    templates = [planner.pod_named(name, next(old_pods, None)) for name in names]
    provisioner = Provisioner(store)
    for claim in planner.planned:
        provisioner.add(claim)
    unknowns = dict.fromkeys([*planner.not_evaluated(), *provisioner.not_evaluated])
    return NewPods(templates, list(unknowns), list(dict.fromkeys(provisioner.cautions)))


class _ClaimPlanner:
    """Names the claims of one workload's pods, and collects those that have to be created."""

    def __init__(self, snapshot: Snapshot, workload: ManifestWorkload) -> None:
        namespace = workload.pod.namespace
        self._snapshot = snapshot
        self._workload = workload
        self._existing = snapshot.index(PERSISTENT_VOLUME_CLAIM).group(namespace)
        self._knows_claims = snapshot.sync_status(PERSISTENT_VOLUME_CLAIM).covers(namespace)
        # A claim that a running pod uses exists, even if a dump has left it out.
        self._in_use = {name for pod in snapshot.pods.group(namespace).values() if pod.node for name in pod.claims}
        self._ephemeral = {claim.name: claim for claim in workload.ephemeral_claims}
        self._stateful = {claim.name: claim for claim in workload.template_claims}
        self._lacks_template = False
        self.planned: list[PlannedClaim] = []

    def pod_named(self, name: str, old_pod: Pod | None) -> Pod:
        """Return the workload's pod of this name, which refers to its own claims."""
        pod = self._workload.pod
        own_claims = []
        for volume in self._workload.new_claims:
            if volume in self._ephemeral:
                old_claim = self._existing.get(f"{old_pod.name}-{volume}") if old_pod else None
                own_claims.append(f"{name}-{volume}")
                self._plan(self._ephemeral[volume], f"{name}-{volume}", old_claim)
                continue
            claim_name = f"{volume}-{name}"
            if claim_name in self._existing or claim_name in self._in_use:
                own_claims.append(claim_name)
            elif volume in self._stateful:
                own_claims.append(claim_name)
                self._plan(self._stateful[volume], claim_name, None)
            else:
                self._lacks_template = True
        claims = (*pod.spec.volume_claims, *own_claims)
        spec = structs.replace(pod.spec, volume_claims=claims, ephemeral_volumes=())
        if self._ephemeral:
            spec = structs.replace(spec, renewed_claims=())  # They are among its own claims now.
        return structs.replace(pod, spec=spec)

    def _plan(self, template: PersistentVolumeClaim, name: str, replaces: PersistentVolumeClaim | None) -> None:
        if self._knows_claims:  # Otherwise the pipeline says that the pod's claims are not known.
            claim = PlannedClaim(**structs.asdict(template), replaces=replaces)
            self.planned.append(structs.replace(claim, name=name))

    def not_evaluated(self) -> Iterator[str]:
        pod = self._workload.pod
        if self._lacks_template:
            yield f"the new claims of {pod.name}: the templates that describe them are not known"
        for quota in self._snapshot.index(RESOURCE_QUOTA).by_name(pod.namespace):
            if self.planned and is_for_attributes_class(quota):
                yield f"whether quota {quota.name} counts the new claims of {pod.name}: it is for an attributes class"
