from collections.abc import Mapping
from datetime import datetime, timedelta

from ullage.model.metrics import NodeUsage
from ullage.model.resources import Amounts, total
from ullage.model.snapshot import Snapshot
from ullage.sources.kinds import POD

_FIRST_SAMPLES = timedelta(minutes=2)
"""How long a new pod may take to be scraped twice, which a rate needs."""


def usage_by_node(snapshot: Snapshot, pods: Mapping[str, Amounts], now: datetime) -> dict[str, NodeUsage]:
    """Sums pods' usage by the node that the API says they are on. A node with no measured pod is left out."""
    if not snapshot.sync_status(POD).is_cluster_wide:
        return {}
    usage, settled = {}, now - _FIRST_SAMPLES
    for node, residents in snapshot.by_node.groups.items():
        used = total(pods[key] for key in residents if key in pods)
        if node and used:
            unmeasured = sum(
                len(pods.get(key, ())) < len(used) and pod.phase == "Running" and (pod.started or settled) <= settled
                for key, pod in residents.items()
            )
            usage[node] = NodeUsage(used, unmeasured)
    return usage
