"""The changes that suit whatever the cursor is on."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from tui.limits.columns import LimitRow
from tui.nodes.node_group import SelectedNodeGroup
from tui.shell.context import ViewContext
from tui.shell.picker import PickerChoice, PickerRequest
from ullage.framework.finding import Finding
from ullage.headroom.rooms import NodeRoom
from ullage.model.node import Node
from ullage.model.pod import Pod
from ullage.model.quantity import format_quantity
from ullage.model.quota import Quota
from ullage.model.resources import MEASURED_RESOURCES
from ullage.model.snapshot import Snapshot
from ullage.model.throttle import Throttle
from ullage.model.wording import format_amounts
from ullage.quota.status import QuotaState
from ullage.throttle.cfs import CpuThrottling
from ullage.throttle.threshold import threshold_timeline
from ullage.triage.pending_workload import PendingWorkload
from ullage.whatif.scenario import Change
from ullage.whatif.verbs import all_verbs

TryChange = Callable[[Change], object]


class _Offer(NamedTuple):
    label: str
    verb: str
    text: str = ""
    whole: bool = True
    """Or else the user finishes the text."""


_ANYWHERE = (
    _Offer("Do we survive the loss of any one node?", "survive", "node"),
    _Offer("Do we survive the loss of any one zone?", "survive", "zone"),
    *(
        _Offer(label, verb, whole=False)
        for verb, label in {
            "add": "Add manifests…",
            "max-copies": "How many copies fit of…",
            "scale": "Scale a workload…",
            "requests": "Change a workload's requests…",
            "drain": "Drain nodes…",
            "lose": "Lose nodes…",
            "add-nodes": "Add nodes…",
            "quota": "Change a quota…",
            "throttle": "Change a throttle…",
            "clock": "Move the clock…",
        }.items()
    ),
)


def offer_changes(subject: object, context: ViewContext, try_out: TryChange) -> PickerRequest:
    def ask(change: Change) -> PickerRequest:
        return ask_for_argument(change, try_out, () if change.text else _suggestions(change.verb, context.snapshot))

    def choice(offer: _Offer) -> PickerChoice:
        change = Change(offer.verb, offer.text)
        return PickerChoice(offer.label, "", partial(try_out, change) if offer.whole else partial(ask, change))

    return PickerRequest("What if", list(map(choice, [*_suiting(subject, context), *_ANYWHERE])))


def ask_for_argument(change: Change, try_out: TryChange, suggestions: Iterable[str] = ()) -> PickerRequest:
    def choice(text: str) -> PickerChoice:
        return PickerChoice(f"{change.verb} {text}", "", partial(try_out, Change(change.verb, text, change.enabled)))

    return PickerRequest(
        f"{change.verb}: {all_verbs()[change.verb].syntax}", list(map(choice, suggestions)), choice, change.text, True
    )


def _suggestions(verb: str, snapshot: Snapshot) -> Iterator[str]:
    nodes = snapshot.nodes
    if verb in ("drain", "lose"):
        yield from (f"zone={zone}" for zone in sorted({node.zone for node in nodes.values()} - {""}))
        yield from sorted(nodes)
    elif verb == "add-nodes":
        yield from (f"{pool}=auto" for pool in sorted({node.pool for node in nodes.values()} - {""}))


def _suiting(subject: object, context: ViewContext) -> Iterator[_Offer]:
    match subject:
        case Finding(evidence=[first, *_]):
            yield from _suiting(first, context)
        case NodeRoom(node=node) | (Node() as node):
            yield from _of_nodes(node.name, node.name, node)
        case SelectedNodeGroup(label, value, nodes) if nodes:
            selects = all(node.labels.get(label) == value for node in nodes)
            text = f"{label}={value}" if selects else ",".join(node.name for node in nodes)
            yield from _of_nodes(f"all {len(nodes):,} of {value}", text, nodes[0])
        case CpuThrottling(pod=pod) | (Pod() as pod):
            yield from _of_workload(pod, *pod.workload_ref, context)
        case PendingWorkload():
            yield from _of_wait(subject, context)
        case LimitRow(state=state):
            limited = state.quota if isinstance(state, QuotaState) else state.throttle
            yield from _of_limit(limited, context, [subject.resource])
        case Quota() | Throttle():
            yield from _of_limit(subject, context)


def _of_nodes(name: str, text: str, like: Node) -> Iterator[_Offer]:
    yield _Offer(f"Drain {name}", "drain", text)
    yield _Offer(f"Lose {name}", "lose", text)
    if like.zone and text == like.name:
        yield _Offer(f"Lose its zone, {like.zone}", "lose", f"zone={like.zone}")
    yield from _more_nodes(like)


def _more_nodes(like: Node) -> Iterator[_Offer]:
    yield _Offer(f"Add the fewest nodes like {like.name}", "add-nodes", f"{like.name}=auto")
    yield _Offer(f"Add some nodes like {like.name}…", "add-nodes", f"{like.name}=", whole=False)


def _of_workload(pod: Pod, kind: str, name: str, context: ViewContext) -> Iterator[_Offer]:
    subject = f"{kind}/{pod.namespace}/{name}"
    if kind not in ("Pod", "DaemonSet"):
        yield _Offer(f"Scale {name}…", "scale", f"{subject}=", whole=False)
    if kind != "DaemonSet":
        yield _Offer(f"How many more of {name} fit?", "max-copies", subject)
    for container in pod.spec.containers:
        sizes = ",".join(
            f"{key}={format_quantity(container.requests[key])}"
            for key in MEASURED_RESOURCES
            if key in container.requests
        )
        whose = f"{subject}/{container.name}" if pod.spec.containers[1:] else subject
        yield _Offer(f"Change the requests of {container.name}…", "requests", f"{whose}:{sizes or 'cpu='}", whole=False)
    if node := context.snapshot.nodes.get(pod.node):
        yield _Offer(f"Drain its node, {node.name}", "drain", node.name)


def _of_wait(wait: PendingWorkload, context: ViewContext) -> Iterator[_Offer]:
    why = wait.explanation
    if why.refusal and why.refusal.quota:
        yield from _of_limit(why.refusal.quota, context, [short.resource for short in why.refusal.shortfalls])
    for check in why.holding:
        yield from _of_limit(check.throttle, context, [short.resource for short in check.shortfalls])
    if why.nodes and not why.nodes.result.feasible.any():
        for at in why.nodes.ranking.order[:1]:
            yield from _more_nodes(why.nodes.result.node_table.nodes[at])
    if why.pod:
        yield from _of_workload(why.pod, wait.kind, wait.subject.partition("/")[2], context)


def _of_limit(limited: Quota | Throttle, context: ViewContext, resources: Sequence[str] = ()) -> Iterator[_Offer]:
    key = limited.key.lstrip("/")
    verb, limits = ("quota", limited.hard) if isinstance(limited, Quota) else ("throttle", limited.threshold)
    name = f"{limited.short_kind}/{key}" if isinstance(limited, Quota) and limited.is_aaq else key
    for resource in [one for one in resources if one] or limits:
        now = f", now {format_quantity(limits[resource])}" if resource in limits else ""
        yield _Offer(f"Set {resource} of {verb} {limited.name}{now}…", verb, f"{name}:{resource}=", whole=False)
    for moment, threshold in threshold_timeline(limited, context.now) if isinstance(limited, Throttle) else ():
        yield _Offer(f"Move on to {moment:%a %H:%M %Z}: {format_amounts(threshold)}", "clock", moment.isoformat())
