"""The control plane's settings: each scheduler's profile, mistakes in the file, and recordings."""

import pytest

from tests.admission.test_optional_plugins import AKS, two_pools
from tests.admission.test_pod_security import AGENT, BASELINE
from tests.manifests import deployment, node, pod
from ullage.framework.schedulers import GKE_PACKING_SCHEDULER

HALF_FULL = [node("empty", "8"), node("used", "8"), pod("a/old", "used", cpu="4", memory="4Gi")]


@pytest.mark.parametrize(
    ("scheduler", "best"),
    [("default-scheduler", "empty"), (GKE_PACKING_SCHEDULER, "used"), ("packer", "used"), ("plain", "empty")],
)
def test_each_scheduler_scores_by_its_own_profile(why, configure, scheduler, best):
    flag = configure(schedulers={"packer": {"scoring": "mostallocated"}, "plain": None})
    (answer,) = why(pod("a/new", schedulerName=scheduler), HALF_FULL, flag).json["pods"]
    assert (answer["schedulable"], answer["best"]) == (True, [best])


@pytest.mark.parametrize(("resource", "best"), [("cpu", "busy"), ("memory", "full")])
def test_weights_decide_between_resources(why, configure, resource, best):
    flag = configure(schedulers={"default-scheduler": {"scoring": "MostAllocated", "weights": {resource: 5}}})
    cluster = [node("busy", "8"), pod("a/x", "busy", cpu="5"), node("full", "8"), pod("a/y", "full", memory="5Gi")]
    assert why(pod("a/new"), cluster, flag).json["pods"][0]["best"] == [best]


def test_a_scheduler_with_other_filters_gives_can_t_tell(why, configure):
    flag = configure(schedulers={"default-scheduler": {"defaultFilters": False}})
    assert why(pod("a/new"), HALF_FULL, flag).status == 3


def test_one_what_if_packs_some_pods_and_spreads_others(ullage, dump):
    new = dump(
        deployment("a/packed", 3, schedulerName=GKE_PACKING_SCHEDULER), deployment("a/spread", 2), name="new.json"
    )
    result = ullage("whatif", "--add", new, "--from", dump(*HALF_FULL), "-o", "json")
    assert sorted((entry["pod"][:8], entry["node"]) for entry in result.json["placed"]) == [
        *[("a/packed", "used")] * 3,
        *[("a/spread", "empty")] * 2,
    ]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"admissionPlugins": {"PodNodeSelecter": True}}, "PodNodeSelector"),
        ({"admissionPlugins": {"PodNodeSelector": "maybe"}}, "bool"),
        ({"schedulers": {"mine": {"scoring": "MostAlocated"}}}, "MostAllocated"),
        ({"schedulers": {"mine": {"weights": {"cpu": 0}}}}, ">= 1"),
    ],
)
def test_a_mistake_in_the_settings_is_an_error(why, configure, settings, words):
    result = why(pod("a/new"), HALF_FULL, configure(**settings))
    assert result.status == 2
    assert words in result.err


@pytest.mark.parametrize(
    ("cluster", "settings", "new", "status"),
    [
        (two_pools(AKS), {}, pod("a/web", cpu="4"), 1),
        (two_pools(AKS), {"admissionPlugins": {"PodNodeSelector": False}}, pod("a/web", cpu="4"), 0),
        (HALF_FULL, {"schedulers": {"mine": {"weights": {"cpu": 2}}}}, pod("a/web", schedulerName="mine"), 0),
        ([node("n"), BASELINE, AGENT], {}, AGENT, 1),
    ],
)
def test_a_recording_keeps_what_was_assumed(ullage, dump, configure, tmp_path, cluster, settings, new, status):
    recording = tmp_path / "cluster.jsonl.gz"
    assert ullage("record", recording, "--from", dump(*cluster), configure(**settings)).status == 0
    configure()
    assert ullage("why", "--manifest", dump(new, name="new.json"), "--from", recording).status == status
