import copy

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.manifests import NOW, affinity_terms, quota, required_affinity, snapshot_of, spread, zoned_node
from tests.whatif.conftest import ZONE, member
from ullage.errors import UllageError
from ullage.headroom.rooms import node_rooms
from ullage.quota.kinds import RESOURCE_QUOTA
from ullage.whatif.answer import answer
from ullage.whatif.fork import Fork
from ullage.whatif.nodes import lose_nodes
from ullage.whatif.scenario import Change
from ullage.whatif.stranded import stranded_workloads
from ullage.whatif.survival import simulate_failures
from ullage.whatif.verbs import all_verbs

RULES = {
    "plain": {},
    "urgent": {"priority": 5},
    "stateful": {"kind": "StatefulSet", "terminationGracePeriodSeconds": 30},
    "apart": {
        "affinity": required_affinity("podAntiAffinity", affinity_terms("apart", ZONE)),
        "terminationGracePeriodSeconds": 30,
    },
    "spread": {"topologySpreadConstraints": spread(ZONE, "spread")},
    "shy": {"affinity": required_affinity("podAntiAffinity", affinity_terms("shy"))},
    "aloof": {"affinity": required_affinity("podAntiAffinity", affinity_terms("aloof", ZONE))},
    "clingy": {"affinity": required_affinity("podAffinity", affinity_terms("urgent", ZONE))},
}
NODES = [f"n{at}" for at in range(8)]
APPS = st.sampled_from(list(RULES))
CHANGES = st.one_of(
    st.builds(Change, st.sampled_from(["drain", "lose"]), st.sampled_from([*NODES, "zone=z1"])),
    st.builds(lambda app, n: Change("scale", f"deploy/a/{app}={n}"), APPS, st.integers(0, 14)),
    st.builds(lambda app, n: Change("requests", f"deploy/a/{app}:cpu={n}"), APPS, st.integers(1, 3)),
    st.builds(lambda n: Change("add-nodes", f"n0={n}"), st.sampled_from([1, 2, "auto"])),
    st.builds(lambda n: Change("quota", f"a/q:pods={n}"), st.integers(5, 40)),
)


@st.composite
def clusters(draw):
    homes = [(app, node) for node in [*NODES, None] for app in draw(st.lists(APPS, max_size=3))]
    pods = [member(f"a/{app}-{at}", node, **RULES[app]) for at, (app, node) in enumerate(homes)]
    nodes = [zoned_node(name, f"z{at % 3}", cpu=str(draw(st.integers(3, 4)))) for at, name in enumerate(NODES)]
    return snapshot_of(*nodes, *pods, quota("a/q", {"pods": "40"}, {"pods": str(len(pods))}))


def told(fork, changes):
    try:
        found = answer(fork, changes)
    except UllageError as error:
        return str(error)
    return found.verdicts, [(fate.queued.key, fate.pod.node) for fate in found.outcome.placed]


@given(clusters(), st.lists(CHANGES, max_size=4), CHANGES)
def test_a_fork_leaves_its_parent_alone_and_undoing_restores_the_answer(snapshot, changes, more):
    untouched, fork = copy.deepcopy(snapshot), Fork(snapshot, NOW)
    first = told(fork, changes)
    told(fork, [*changes, more])
    switched_off = Change(more.verb, more.text, enabled=False)
    assert told(fork, changes) == told(fork, [*changes, switched_off]) == told(Fork(untouched, NOW), changes) == first
    assert snapshot == untouched


@given(clusters(), st.lists(CHANGES, min_size=1, max_size=4))
def test_no_node_is_over_filled_and_the_quota_counts_the_pods_there_are(snapshot, changes):
    try:
        outcome = answer(Fork(snapshot, NOW), changes).outcome
    except UllageError:
        return
    after = outcome.after
    assert all(min(room.free.values()) >= 0 for room in node_rooms(after))
    assert not any(after.nodes[fate.pod.node].cordoned for fate in outcome.placed)
    assert after.index(RESOURCE_QUOTA).get("a", "q").used["pods"] == 1000 * sum(not pod.deleted for pod in after.pods)
    assert all(one.workload.explanation.blocked for one in stranded_workloads(outcome))


@settings(max_examples=60)
@given(clusters())
def test_the_survey_s_short_cut_passes_no_node_that_a_simulation_fails(snapshot):
    fork = Fork(answer(Fork(snapshot, NOW), []).outcome.after, NOW)

    def fails(node):
        lose_nodes(plan := fork.empty_plan(), [node])
        return fork.play(plan).fits is False

    fatal = {loss.name for loss in simulate_failures(fork, "node").losses if loss.survives is False}
    assert fatal == {name for name, node in fork.snapshot.nodes.items() if fails(node)}


@given(
    st.sampled_from(list(all_verbs())),
    st.lists(st.sampled_from([*"/=:,-(\0 9٣", "n0", "a", "deploy", "plain", "cpu", "q"]), max_size=9),
)
def test_any_text_is_taken_or_refused_with_a_message(verb, parts):
    text = "".join(parts)
    assume(not text.strip().startswith("/"))  # As a file's name, that would lead to this machine's own folders.
    assert told(
        Fork(snapshot_of(zoned_node("n0"), member("a/plain-1", "n0")), NOW), [Change(verb, text + " " * (text == "-"))]
    )
