"""Real results from each name of the released Python API, keyed by the call that gives them."""

import json
from pathlib import Path

from ullage.model.gaps import gaps
from ullage.sources.demo.cluster import Demo
from ullage.triage.rollout import judge_manifest
from ullage.triage.waits import waits
from ullage.triage.why import Judge

from tests.manifests import NOW
from ullage.headroom.groups import grouped
from ullage.headroom.rooms import node_rooms
from ullage.quota.aaq.evaluator import AaqEvaluator
from ullage.quota.aaq.registry import Registry
from ullage.quota.admission import Door, gate_pass
from ullage.quota.audit import QuotaCounter
from ullage.quota.status import quota_states
from ullage.recording.recorder import Recorder
from ullage.recording.replay import Recording
from ullage.simon.config import PUBLISHED
from ullage.simon.policy import PUBLISHED_POLICIES
from ullage.simon.run import Experiment, run
from ullage.simon.trace import read_trace
from ullage.sources.access import Access
from ullage.sources.cluster import Cluster
from ullage.sources.files import Files
from ullage.sources.manifests import read_manifests
from ullage.sources.prometheus.settings import PrometheusSettings
from ullage.throttle.arguments import decode_arguments
from ullage.throttle.audit import ThrottleAudit
from ullage.throttle.cfs import cpu_throttling
from ullage.throttle.plugin import KubeThrottler
from ullage.throttle.status import throttle_states
from ullage.triage.fixes.search import find_fixes
from ullage.whatif.answer import answer
from ullage.whatif.fork import Fork
from ullage.whatif.scenario import Change, read_scenario

FILES = Path(__file__).with_name("files")


def write_kubeconfig(folder):
    """A kubeconfig whose one context, prod, names a closed port of this machine."""
    config = {
        "current-context": "prod",
        "contexts": [{"name": "prod", "context": {"cluster": "prod"}}],
        "clusters": [{"name": "prod", "cluster": {"server": "https://127.0.0.1:1"}}],
    }
    (folder / "kubeconfig").write_text(json.dumps(config))
    return str(folder / "kubeconfig")


def samples(folder):
    """Lists of objects, by the call that returned them. `folder` is for input files."""
    demo = Demo(NOW)
    snapshot = demo.load()
    return {
        **_sources(demo, folder),
        **_room_and_throttles(snapshot),
        **_quotas(snapshot),
        **_explanations(snapshot),
        **_what_ifs(),
        **_simon(),
    }


def _sources(demo, folder):
    recording = Recording(FILES / "recording.jsonl")
    files = Files([str(FILES / "cluster.yaml")], NOW)
    access = Access(write_kubeconfig(folder))
    snapshots = [demo.load(), recording.load(), files.load()]
    recorder = Recorder(files, folder / "recording.jsonl.gz")
    recorder.run()
    recorder.close()
    found = {
        "Access()": [access],
        "Access.resolve()": [access.resolve()],
        "PrometheusSettings()": [PrometheusSettings()],
        "Cluster()": [Cluster(access)],
        "Files()": [files],
        "Demo()": [demo],
        "Recording()": [recording],
        "Recorder()": [recorder],
        "load()": snapshots,
        "checkup()": [list(demo.checkup())],
        "history()": [demo.history("general-a-01")],
        "caelus_gauges()": [recording.caelus_gauges("n")],
        "gaps()": [gaps(recording.load(), ["Pod"])],
    }
    for kind in (FILES / "kinds.txt").read_text().split():
        found[f"load().index({kind})"] = [snapshot.index(kind) for snapshot in snapshots]
    return found


def _room_and_throttles(snapshot):
    audit = ThrottleAudit(snapshot, NOW)
    throttles = list(snapshot.throttles)
    arguments = decode_arguments({"name": "kube-throttler", "targetSchedulerName": "throttler-scheduler"})
    plugin = KubeThrottler(arguments, snapshot)
    return {
        "node_rooms()": [node_rooms(snapshot)],
        "grouped()": [grouped(node_rooms(snapshot), "pool")],
        "throttle_states()": [throttle_states(snapshot, NOW)],
        "cpu_throttling()": [cpu_throttling(snapshot)],
        "decode_arguments()": [arguments],
        "ThrottleAudit()": [audit],
        "ThrottleAudit.recount()": [audit.recount(throttle) for throttle in throttles],
        "ThrottleAudit.held()": [audit.held(throttle) for throttle in throttles],
        "KubeThrottler()": [plugin],
        "KubeThrottler.pre_filter()": [plugin.pre_filter(waiting) for waiting in snapshot.unbound.values()],
    }


def _quotas(snapshot):
    counter, door = QuotaCounter(), Door(snapshot, "payments", NOW)
    evaluator = AaqEvaluator(snapshot.pods.by_name, Registry(), NOW)
    pods = snapshot.pods.by_name("payments")
    return {
        "quota_states()": [quota_states(snapshot)],
        "QuotaCounter()": [counter],
        "QuotaCounter()()": [counter(snapshot, NOW)],
        "Door()": [door],
        "Door.create()": [door.create(one) for one in pods[:10]],
        "gate_pass()": [gate_pass(snapshot, "vision", NOW)],
        "AaqEvaluator()": [evaluator],
        "AaqEvaluator.usage()": [evaluator.usage(pods[0])],
        "Registry()": [Registry()],
    }


def _explanations(snapshot):
    judge = Judge(snapshot, NOW)
    small = Judge(Files([str(FILES / "cluster.yaml")], NOW).load(), NOW)
    manifests = read_manifests([str(FILES / "web.yaml")], "shop")
    return {
        "Judge()": [judge],
        "Judge.pod()": [one.pod(waiting) for one in (judge, small) for waiting in one.snapshot.unbound.values()],
        "waits()": [waits(judge)],
        "find_fixes()": [find_fixes(small, wait) for wait in waits(small)],
        "read_manifests()": [manifests],
        "judge_manifest()": [judge_manifest(judge, manifests.proposals)],
    }


def _what_ifs():
    fork = Fork(Files([str(FILES / "cluster.yaml")], NOW).load(), NOW)
    scenarios = [
        read_scenario(str(FILES / "scenario.yaml")),
        [Change("drain", "n1")],
        [Change("scale", "Deployment/shop/web=30"), Change("add-nodes", "n1=auto")],
        [Change("survive", "node")],
    ]
    return {
        "Change()": [Change("drain", "n1")],
        "read_scenario()": scenarios[:1],
        "Fork()": [fork],
        "Fork.plan()": [fork.plan(scenario) for scenario in scenarios],
        "Fork.play()": [fork.play(fork.plan(scenario)) for scenario in scenarios],
        "answer()": [answer(fork, scenario) for scenario in scenarios],
    }


def _simon():
    trace = read_trace(str(FILES / "trace-nodes.csv"), str(FILES / "trace-pods.csv"))
    experiment = Experiment(trace, PUBLISHED, PUBLISHED_POLICIES["fgd"])
    return {
        "PUBLISHED": [PUBLISHED],
        "PUBLISHED_POLICIES": [PUBLISHED_POLICIES],
        "read_trace()": [trace],
        "Experiment()": [experiment],
        "run()": [run(experiment)],
    }
