"""The base class of the checks for admission plugins that change new pods, and that a cluster may or may not run."""

from abc import abstractmethod
from collections.abc import Collection
from typing import NamedTuple

from ullage.admission.detection import Detection, setting_hint
from ullage.framework.check import PodCheck
from ullage.framework.evaluation import Evaluation
from ullage.framework.status import SUCCESS, Blocker, Code, ExtensionPoint, Status
from ullage.model.pod import Pod
from ullage.sources.kinds import NAMESPACE


class PluginEffect(NamedTuple):
    """What a plugin does to one pod, if it runs."""

    pod: Pod
    """The pod as the plugin leaves it."""
    description: str
    """A phrase that follows the plugin's name, such as `adds the node selector pool=small`."""
    refusal: str = ""
    """The API server's message, if the plugin refuses the pod."""
    not_evaluated: str = ""
    """What is not known about the effect."""


class OptionalPluginCheck(PodCheck):
    """An admission plugin that is off by default. Its status says what was assumed, whenever that affects the pod.

    If it is not known whether the plugin runs, the pod is first tried in the case that leaves it fewer nodes. If it
    fits then, it fits either way. If not, it goes on as in the other case, and can get "no" or "can't tell".
    """

    title = "Admission"
    point = ExtensionPoint.ADMISSION

    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation
        self._status = SUCCESS

    @staticmethod
    @abstractmethod
    def detect(evaluation: Evaluation) -> Detection:
        """Return whether the plugin runs. This may look at every pod, so it is called only when it matters."""

    @abstractmethod
    def effect_on(self, pod: Pod) -> PluginEffect | None:
        """Return what the plugin would do to the pod, or None if that makes no difference to where the pod can run."""

    @abstractmethod
    def strict_and_lenient(self, unchanged: Pod, changed: Pod) -> tuple[Pod, Pod]:
        """Return the two forms of a pod: first the one that fewer nodes can take, and then the other."""

    def mutate(self, pod: Pod) -> Pod:
        # A changed pod no longer shows what the plugin did to it, so the status is worked out here.
        pod, self._status = self._admit(pod)
        return pod

    def check(self, pod: Pod) -> Status:
        return self._status

    def shares_limit(self, pod: Pod, namespaces: Collection[str]) -> bool:
        return False

    def _admit(self, pod: Pod) -> tuple[Pod, Status]:
        effect = self.effect_on(pod)
        if effect is None:
            return pod, SUCCESS
        detection = self.evaluation.memoize(self.detect)
        if detection.runs is None:
            return self._admit_either_way(pod, effect, detection)
        if not detection.runs:
            text = f"assuming that {self.name}, which {effect.description}, is off: {detection.basis}"
            return pod, Status(Code.SUCCESS, assumed=(text,))
        assumed = (f"assuming that {self.name} is on, and {effect.description}: {detection.basis}",)
        summary = f"{self.name} {effect.description}"
        if effect.refusal:
            blockers = (Blocker(NAMESPACE, f"/{pod.namespace}"),)
            lines = (effect.refusal, summary)
            return pod, Status(Code.FORBIDDEN, effect.refusal, blockers, cause=summary, lines=lines, assumed=assumed)
        if effect.not_evaluated:
            return effect.pod, Status(Code.UNKNOWN, not_evaluated=(effect.not_evaluated,), assumed=assumed)
        return effect.pod, Status(Code.SUCCESS, summary, assumed=assumed)

    def _admit_either_way(self, pod: Pod, effect: PluginEffect, detection: Detection) -> tuple[Pod, Status]:
        strict, lenient = self.strict_and_lenient(pod, effect.pod)
        question = f"{self.name}, which {effect.description}"
        advice = f"{detection.basis}. {setting_hint(self.name)}"
        may_be_refused = effect.refusal or effect.not_evaluated
        if not may_be_refused and self.evaluation.scheduler.evaluate(strict, scored=False).fits:
            state = "off" if strict is pod else "on"
            text = f"assuming that {question}, is {state}, to be safe: {advice}"
            return strict, Status(Code.SUCCESS, assumed=(text,))
        code = Code.UNKNOWN if may_be_refused else Code.SUCCESS
        return lenient, Status(code, not_evaluated=(f"whether the API server runs {question}: {advice}",))
