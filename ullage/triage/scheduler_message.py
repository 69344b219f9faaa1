"""The scheduler's own last word on a pod, to set beside ours."""

import re
from collections import Counter

from ullage.model.pod import Pod

_PART = re.compile(r", (?=\d+ )")
_OLDER_WORDS = {
    re.compile(r"had (untolerated )?taint \{.*"): "had untolerated taint(s)",
    re.compile(r"had volume node affinity conflict"): "didn't match PersistentVolume's node affinity",
}
_MODELLED = re.compile(
    r"Insufficient \S+|Too many pods|no nodes available.*|pod affinity terms conflict|.*persistentvolume(claim)? \".*"
    r"|pod has unbound immediate.*|node\(s\) (were unschedulable|had untolerated taint|had no available volume zone"
    r"|didn't (match|have free ports|find available|satisfy (existing|plugin\(s\) \[NodeAffinity\]))|unavailable due).*"
    r"|(cluster)?throttle\[.*"
)


def scheduler_message(pod: Pod) -> str:
    """The first sentence of its message, if it has tried the pod and failed."""
    condition = pod.condition("PodScheduled")
    if pod.node or not (condition and condition.message) or condition.reason == "SchedulingGated":
        return ""
    first, more, _ = condition.message.partition(". ")
    return f"{first}." if more else first


def count_reasons(message: str) -> Counter[str]:
    """With the number of nodes for each, in the words of 1.34."""
    counts: Counter[str] = Counter()
    for part in _PART.split(message.rpartition("nodes are available: ")[2].rstrip(".")) if message else ():
        nodes, _, reason = part.partition(" ") if part[:1].isdecimal() else ("0", "", part)
        for older, newer in _OLDER_WORDS.items():
            reason = older.sub(newer, reason)
        counts[reason] += int(nodes) if nodes.isdecimal() else 0
    return counts


def unmodelled(message: str) -> list[str]:
    """The reasons that come from a plugin that the engine lacks."""
    return [reason for reason in count_reasons(message) if not _MODELLED.fullmatch(reason)]


def most_useful_first(message: str) -> str:
    """Shortages, then the commonest. The scheduler sorts its reasons as text, which buries the one that matters."""
    ranked = sorted(
        count_reasons(message).items(), key=lambda r: (not r[0].startswith(("Insufficient", "Too many")), -r[1])
    )
    return ", ".join(f"{nodes} {reason}" if nodes else reason for reason, nodes in ranked)
