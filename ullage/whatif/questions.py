"""The `max-copies` and `survive` verbs. They only note the question in the plan; `answer` answers it afterwards."""

from ullage.whatif.paths import is_file
from ullage.whatif.plan import CopyPart, WhatIfPlan
from ullage.whatif.workload_names import find_workload
from ullage.whatif.workloads import apply_policies, from_manifest, new_replicas

_DAEMONSET_ERROR = "a DaemonSet has no number of copies"


def ask_copies(plan: WhatIfPlan, text: str) -> None:
    """A copy of one workload is one more pod. A copy of a file with several workloads is all their pods."""
    if text.count("/") == 2 and not is_file(text):
        workload, template = find_workload(plan, text)
        if workload.kind == "DaemonSet":
            raise ValueError(_DAEMONSET_ERROR)
        (replica,) = new_replicas(plan, workload, template, [f"{workload.name}-copy"])
        plan.copy_questions.append([CopyPart(replica.template, 1)])
        return
    manifests = plan.read_manifests(text)
    apply_policies(plan, manifests)
    if any(manifest.kind == "DaemonSet" for manifest in manifests.workloads):
        raise ValueError(_DAEMONSET_ERROR)
    parts = [
        CopyPart(from_manifest(plan, manifest).template, manifest.replicas or 1) for manifest in manifests.workloads
    ]
    plan.copy_questions.append(parts if len(parts) > 1 else [CopyPart(parts[0].template, 1)])


def ask_survival(plan: WhatIfPlan, text: str) -> None:
    domain = text.strip().lower().removesuffix("s")
    if domain not in ("node", "zone"):
        raise ValueError("it takes node or zone")
    plan.failure_domains.append(domain)
