"""The library behind the console: sources feed a store, and plain functions turn its snapshots into answers.

The names here are the public API, which `docs/python-api.md` describes. Each is imported on first use, so that
the console and the commands start without loading what they don't need.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

from ullage.compat import MovedModuleFinder

if TYPE_CHECKING:
    from ullage.demo.cluster import Demo as Demo
    from ullage.errors import UllageError as UllageError
    from ullage.headroom.groups import group_rooms as group_rooms
    from ullage.headroom.rooms import node_rooms as node_rooms
    from ullage.model.assumptions import Assumptions as Assumptions
    from ullage.model.assumptions import Calculator as Calculator
    from ullage.model.incomplete import incomplete_inputs as incomplete_inputs
    from ullage.quota.aaq.evaluator import AaqEvaluator as AaqEvaluator
    from ullage.quota.aaq.registry import Registry as Registry
    from ullage.quota.admission import NamespaceAdmission as NamespaceAdmission
    from ullage.quota.admission import try_ungate_all as try_ungate_all
    from ullage.quota.audit import QuotaCounter as QuotaCounter
    from ullage.quota.status import quota_states as quota_states
    from ullage.recording.recorder import Recorder as Recorder
    from ullage.recording.replay import Recording as Recording
    from ullage.simon.config import PUBLISHED as PUBLISHED
    from ullage.simon.policy import PUBLISHED_POLICIES as PUBLISHED_POLICIES
    from ullage.simon.run import Experiment as Experiment
    from ullage.simon.run import run as run
    from ullage.simon.trace import read_trace as read_trace
    from ullage.sources.access import Access as Access
    from ullage.sources.cluster import Cluster as Cluster
    from ullage.sources.files import Files as Files
    from ullage.sources.manifests import read_manifests as read_manifests
    from ullage.sources.prometheus.settings import PrometheusSettings as PrometheusSettings
    from ullage.throttle.arguments import decode_arguments as decode_arguments
    from ullage.throttle.audit import ThrottleAudit as ThrottleAudit
    from ullage.throttle.cfs import cpu_throttling as cpu_throttling
    from ullage.throttle.plugin import KubeThrottler as KubeThrottler
    from ullage.throttle.status import throttle_states as throttle_states
    from ullage.triage.explainer import Explainer as Explainer
    from ullage.triage.fixes.search import find_fixes as find_fixes
    from ullage.triage.manifest import explain_manifest as explain_manifest
    from ullage.triage.pending import pending_workloads as pending_workloads
    from ullage.whatif.answer import answer as answer
    from ullage.whatif.fork import Fork as Fork
    from ullage.whatif.scenario import Change as Change
    from ullage.whatif.scenario import read_scenario as read_scenario

__version__ = "0.1.0"

_MODULE_OF = {
    "AaqEvaluator": "ullage.quota.aaq.evaluator",
    "Access": "ullage.sources.access",
    "Assumptions": "ullage.model.assumptions",
    "Calculator": "ullage.model.assumptions",
    "Change": "ullage.whatif.scenario",
    "Cluster": "ullage.sources.cluster",
    "Demo": "ullage.demo.cluster",
    "Experiment": "ullage.simon.run",
    "Explainer": "ullage.triage.explainer",
    "Files": "ullage.sources.files",
    "Fork": "ullage.whatif.fork",
    "KubeThrottler": "ullage.throttle.plugin",
    "NamespaceAdmission": "ullage.quota.admission",
    "PUBLISHED": "ullage.simon.config",
    "PUBLISHED_POLICIES": "ullage.simon.policy",
    "PrometheusSettings": "ullage.sources.prometheus.settings",
    "QuotaCounter": "ullage.quota.audit",
    "Recorder": "ullage.recording.recorder",
    "Recording": "ullage.recording.replay",
    "Registry": "ullage.quota.aaq.registry",
    "ThrottleAudit": "ullage.throttle.audit",
    "UllageError": "ullage.errors",
    "answer": "ullage.whatif.answer",
    "cpu_throttling": "ullage.throttle.cfs",
    "decode_arguments": "ullage.throttle.arguments",
    "explain_manifest": "ullage.triage.manifest",
    "find_fixes": "ullage.triage.fixes.search",
    "group_rooms": "ullage.headroom.groups",
    "incomplete_inputs": "ullage.model.incomplete",
    "node_rooms": "ullage.headroom.rooms",
    "pending_workloads": "ullage.triage.pending",
    "quota_states": "ullage.quota.status",
    "read_manifests": "ullage.sources.manifests",
    "read_scenario": "ullage.whatif.scenario",
    "read_trace": "ullage.simon.trace",
    "run": "ullage.simon.run",
    "throttle_states": "ullage.throttle.status",
    "try_ungate_all": "ullage.quota.admission",
}
__all__ = list(_MODULE_OF)

if not TYPE_CHECKING:  # A type checker would take any misspelt name for one that this function gives.

    def __getattr__(name):
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'ullage' has no attribute {name!r}")
        return getattr(import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *_MODULE_OF]


sys.meta_path.append(MovedModuleFinder())
