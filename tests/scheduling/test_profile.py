"""What a plugin can add to a profile."""

import pytest

from tests.manifests import decoded, node, pod, snapshot_of
from ullage.scheduling.filter_failure import FilterFailure
from ullage.scheduling.plugin import SchedulerPlugin
from ullage.scheduling.profile import DEFAULT_PROFILE, default_profile
from ullage.scheduling.scheduler import Scheduler
from ullage.scheduling.state import ClusterState


class LicenseTaken(FilterFailure, frozen=True):
    reason = "node(s) had no license left"


def filter_licensed_nodes(state, pod):
    yield LicenseTaken(state.node_table.with_names(state.data.get("License", ())))


def take_license(state, pod):
    state.data.setdefault("License", set()).add(pod.node)


LICENSE_PLUGIN = SchedulerPlugin(
    "License",
    filter=filter_licensed_nodes,
    reserve=take_license,
    not_evaluated=lambda snapshot, pod: ["when the licenses expire"],
    missing_inputs=lambda snapshot, pod: ["the license server was not read"],
    reasons=(r"node\(s\) had no license left",),
)
PROFILE = default_profile(extra_plugins=[LICENSE_PLUGIN])


def test_what_a_plugin_reserves_in_a_fork_stays_in_that_fork():
    parent = Scheduler(ClusterState(snapshot_of(node("m"), node("n"))), PROFILE)
    parent.bind(decoded(pod("a/first")), 0)
    fork = parent.fork()
    fork.bind(decoded(pod("a/second")), 1)

    third = decoded(pod("a/third"))
    assert fork.evaluate(third).message == "0/2 nodes are available: 2 node(s) had no license left."
    assert parent.evaluate(third).best == [1]


def test_a_profile_lists_what_its_plugins_could_not_evaluate():
    snapshot = snapshot_of(node("n"))
    candidate = decoded(pod("a/new"))
    assert list(DEFAULT_PROFILE.not_evaluated(snapshot, candidate)) == []
    assert list(PROFILE.missing_inputs(snapshot, candidate)) == ["the license server was not read"]
    assert list(PROFILE.not_evaluated(snapshot, candidate)) == [
        "the license server was not read",
        "when the licenses expire",
    ]


@pytest.mark.parametrize(
    "reason",
    [
        "no nodes available to schedule pods",
        "Insufficient nvidia.com/gpu",
        "Too many pods",
        "pod affinity terms conflict",
        "pod has unbound immediate PersistentVolumeClaims",
        'persistentvolumeclaim "data" not found',
        'persistentvolume "pv" not found',
        "node(s) were unschedulable",
        "node(s) had untolerated taint(s)",
        "node(s) had no available volume zone",
        "node(s) didn't match the requested node name",
        "node(s) didn't satisfy plugin(s) [NodeAffinity]",
        "node(s) didn't match Pod's node affinity/selector",
        "node(s) didn't have free ports for the requested pod ports",
        "node(s) didn't match PersistentVolume's node affinity",
        "node(s) didn't find available persistent volumes to bind",
        "node(s) didn't match pod topology spread constraints (missing required label)",
        "node(s) didn't match pod affinity rules",
        "node(s) didn't match pod anti-affinity rules",
        "node(s) didn't satisfy existing pods anti-affinity rules",
    ],
)
def test_the_default_profile_models_kube_schedulers_reasons(reason):
    assert DEFAULT_PROFILE.models_reason(reason)


def test_a_reason_is_modelled_only_with_its_plugin():
    assert PROFILE.models_reason("node(s) had no license left")
    assert not DEFAULT_PROFILE.models_reason("node(s) had no license left")
    assert not DEFAULT_PROFILE.models_reason("node(s) exceed max volume count")
