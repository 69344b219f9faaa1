"""How many more copies fit, and what stops the next. None of them preempts."""

from collections.abc import Sequence
from typing import NamedTuple

from ullage import compat
from ullage.model.pod import Pod
from ullage.model.wording import join_some
from ullage.sources.manifests import MAX_REPLICAS
from ullage.triage.explainer import Explainer
from ullage.whatif.placement import PlacementRun, ProgressCallback
from ullage.whatif.plan import QueuedPod, QueueReason

_MOST_AT_ONCE = 4096


class Copies(NamedTuple):
    of: str
    number: int | None
    """None if it can't be told."""
    stopped_by: str
    not_evaluated: Sequence[str]
    borderline: bool = False

    def __str__(self) -> str:
        if self.number is None:
            return f"Can't tell how many more of {self.of} fit: {self.not_evaluated[0]}"
        about = "at most " if self.not_evaluated else "about " * self.borderline
        return f"Room for {about}{self.number:,} more of {self.of}. What stops the next: {self.stopped_by}"


def count_copies(judge: Explainer, parts: Sequence[tuple[Pod, int]], watch: ProgressCallback) -> Copies:
    """A copy has so many pods of each template. With several kinds of pod, how ties fall may change the number."""
    copies = _count(judge, parts, watch, 0)
    return copies._replace(
        borderline=any(_count(judge, parts, watch, seed).number != copies.number for seed in (1, 2) if parts[1:])
    )


def _count(judge: Explainer, parts: Sequence[tuple[Pod, int]], watch: ProgressCallback, seed: int) -> Copies:
    settling, made, name = (
        PlacementRun(judge, lambda _: None, seed, preempts=False),
        0,
        join_some((pod.workload for pod, _ in parts), 2),
    )
    size = sum(number for _, number in parts)
    while made * size < MAX_REPLICAS:
        watch(0)
        # With one kind of pod the order is of no account, so many copies can go at once.
        batch = 1 if parts[1:] else min(_MOST_AT_ONCE, max(16, made))
        arrivals = [
            QueuedPod(f"{template.workload}-copy-{made}-{at}", template, QueueReason.ADDED)
            for template, number in parts
            for at in range(number * batch)
        ]
        settling.run((), arrivals, roughly=size == 1)
        fates = [settling.results[arrival.key] for arrival in arrivals]
        unknown = list(dict.fromkeys(text for texts in settling.not_evaluated.values() for text in texts))
        if any(fate.nodes_not_evaluated for fate in fates):
            return Copies(name, None, "", unknown)
        if stopped := [fate for fate in fates if fate.is_stopped]:
            number = made + (len(fates) - len(stopped)) // size
            return Copies(name, number, settling.trial.explain(stopped[0].admission).cause, unknown)
        made += batch
    return Copies(name, made, f"nothing: Ullage counts no more than {MAX_REPLICAS:,} pods", unknown)


# Names from the first release.
compat.keep_old_attributes(Copies, tight="borderline")
