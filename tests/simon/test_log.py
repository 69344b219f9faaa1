"""The log and the report file of `simon apply`, which other people's scripts read."""

import json

from tests.simon.experiments import gpu_node, gpu_pod


def messages(result):
    """Return each log line's message, without the newline at its end. An empty line has no message at all."""
    lines = [line.partition("level=info")[2] for line in result.err.splitlines() if "level=info" in line]
    texts = [line.removeprefix(" msg=") for line in lines]
    return [json.loads(text).rstrip("\n") if text.startswith('"') else text for text in texts]


def test_the_log_counts_the_pods_and_lists_those_that_failed(apply):
    log = messages(apply([gpu_node("n", 2), *(gpu_pod(name, 600) for name in "xyz")], "--log"))
    assert log[0] == "Number of original workload pods: 3"
    assert log[3:6] == [
        "[Report]; Frag amount: 400.00; Frag ratio: 28.57%; Q124 ratio: 28.57%; (origin)",
        "[Report]; Frag amount: 800.00; Frag ratio: 57.14%; (bellman)",  # One more pod fits, and leaves 400 too.
        "[Alloc]; Used nodes: 1; Used GPUs: 2; Used GPU Milli: 600; Total GPUs: 2; Arrived GPU Milli: 600",
    ]
    attempt = next(index for index, message in enumerate(log) if message.startswith("[2] attempt to create"))
    assert log[attempt + 1].startswith("[deletePod] attempt to delete a non-scheduled pod(")
    details = log.index("Failed Pods in detail:")
    assert log[details + 1].endswith("GPU: 1 x {600 }m ()>")
    assert log[details + 2] == ""
    assert log[-1] == "there are 1 unscheduled pods"


def test_a_log_without_failures_mentions_none_and_reports_again_after_descheduling(apply):
    settings = {"ratio": 1, "policy": "fragOnePod"}
    log = messages(apply([gpu_node("n", 1), gpu_pod("x", 600)], "--log", descheduleConfig=settings))
    assert not [message for message in log if "unscheduled" in message or "in detail" in message]
    assert log[-2] == "[Report]; Frag amount: 400.00; Frag ratio: 100.00%; (bellman)"


def test_the_report_goes_to_the_output_file(apply, tmp_path):
    objects = [gpu_node("n", 1), gpu_pod("x", 600)]
    result = apply(objects, "--output-file", tmp_path / "report.txt")
    assert (result.status, result.out) == (0, "")
    assert (tmp_path / "report.txt").read_text().endswith("Success!\n")
    failed = apply(objects, "--output-file", tmp_path / "absent/report.txt")
    assert (failed.status, "can't be written" in failed.err) == (2, True)


def test_a_share_of_no_idle_gpu_is_not_a_number(apply):
    log = messages(apply([gpu_node("n", 1), gpu_pod("x", 1000)], "--log"))
    assert "frag_gpu_milli:   0.00 x 10^3 (  NaN%)" in log
