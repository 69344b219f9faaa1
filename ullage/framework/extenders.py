"""Which pods a scheduler extender has a say about. Ullage never calls one, so it can't tell what that would be."""

from collections.abc import Iterator

from ullage.framework.evaluation import Evaluation
from ullage.model.pod import Pod
from ullage.model.throttle import SchedulerExtender

_SCHEDULER_CONFIG_KIND = "ConfigMap"


class Extenders:
    """The extenders that the scheduler configurations in a snapshot name."""

    def __init__(self, evaluation: Evaluation) -> None:
        configs = evaluation.snapshot.index(_SCHEDULER_CONFIG_KIND)
        self._with_config_keys: list[tuple[SchedulerExtender, str]] = [
            (extender, config.key) for config in configs for extender in config.extenders or ()
        ]

    def not_evaluated(self, pod: Pod) -> Iterator[str]:
        """Yield a sentence for each extender that may rule nodes out for the pod, or that counts its resources."""
        for extender, config_key in self._of_scheduler(pod):
            is_asked = not extender.managed_resources or pod.requests.keys() & extender.managed_resources
            if (extender.filters and is_asked) or pod.requests.keys() & extender.ignored_resources:
                yield f"what the scheduler extender in ConfigMap {config_key} says: Ullage does not call extenders"

    def count_resources_of(self, pod: Pod) -> bool:
        """Return whether the scheduler leaves one of the pod's resources to an extender, whatever the nodes list."""
        return any(pod.requests.keys() & extender.ignored_resources for extender, _ in self._of_scheduler(pod))

    def _of_scheduler(self, pod: Pod) -> list[tuple[SchedulerExtender, str]]:
        if pod.node:
            return []
        return [
            (extender, key) for extender, key in self._with_config_keys if pod.spec.scheduler in extender.schedulers
        ]
