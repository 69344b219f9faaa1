"""How a pod's requests are added up. `tests/live/test_commands.py` checks the same against a real scheduler."""

from hypothesis import given
from hypothesis import strategies as st

from tests.manifests import container, decoded, pod, sidecar


def cpu_request(**pod_options):
    return decoded(pod("a/p", "n", **pod_options)).requests["cpu"]


def request_during_resize(spec, actual, allocated, reason="Deferred"):
    status = {"name": "app", "resources": {"requests": {"cpu": actual}}, "allocatedResources": {"cpu": allocated}}
    condition = {"type": "PodResizePending", "status": "True", "reason": reason}
    return cpu_request(cpu=spec, status={"containerStatuses": [status], "conditions": [condition]})


def test_a_sidecar_runs_beside_the_init_containers_after_it():
    init_containers = [sidecar(cpu="100m"), container("init", cpu="200m")]
    assert cpu_request(cpu="100m", initContainers=init_containers) == 300
    assert cpu_request(cpu="100m", initContainers=init_containers[::-1]) == 200


def test_overhead_is_added():
    assert cpu_request(cpu="100m", initContainers=[container(cpu="1")], overhead={"cpu": "250m"}) == 1250


def test_pod_level_requests_replace_only_what_they_name():
    document = pod("a/p", cpu="1", memory="1Ki", resources={"requests": {"cpu": "3"}}, overhead={"cpu": "1"})
    assert decoded(document).requests == {"cpu": 4000, "memory": 1024_000, "pods": 1000}


def test_a_resize_reserves_the_largest_of_spec_allocated_and_actual():
    assert [
        request_during_resize("3", "1", "2"),
        request_during_resize("1", "3", "2"),
        request_during_resize("1", "2", "3"),
    ] == [3000] * 3


def test_an_infeasible_resize_leaves_the_spec_out():
    assert request_during_resize("100", "1", "2", reason="Infeasible") == 2000


def test_bytes_are_summed_before_they_are_rounded_up():
    halves = [container(name, memory="500m") for name in "abc"]
    assert decoded(pod("a/p", containers=halves)).requests["memory"] == 2000


@given(st.lists(st.integers(0, 999), min_size=1), st.lists(st.tuples(st.integers(0, 2000), st.booleans())))
def test_the_request_is_the_peak_over_the_lifetime_of_the_pod(main_sizes, init_containers):
    init_phases = []
    sidecar_total = 0
    for size, is_sidecar in init_containers:
        init_phases.append(sidecar_total + size)
        if is_sidecar:
            sidecar_total += size
    request = cpu_request(
        containers=[container(cpu=f"{size}m") for size in main_sizes],
        initContainers=[(sidecar if is_sidecar else container)(cpu=f"{size}m") for size, is_sidecar in init_containers],
    )
    assert request == max([*init_phases, sidecar_total + sum(main_sizes)])


def test_replicas_share_one_spec():
    def replica(name):
        return decoded(pod(f"a/{name}", name, volumes=[{"name": f"kube-api-access-{name}", "projected": {}}]))

    assert replica("x").spec is replica("y").spec


def test_a_record_keeps_no_environment_or_last_applied_configuration():
    document = pod(
        "a/p", containers=[container() | {"env": [{"name": "KEY", "value": "hunter2"}], "args": ["hunter2"]}]
    )
    document["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2"}
    assert "hunter2" not in repr(decoded(document))
