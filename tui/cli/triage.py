import re
from collections.abc import Iterator, Sequence

from tui.cli.report import Report, any_readable, not_evaluated, require
from ullage.headroom.rooms import node_rooms
from ullage.model.gaps import why_no_usage
from ullage.model.record import Object
from ullage.model.snapshot import FIRST_INPUTS, METRICS_INPUTS, Input
from ullage.model.wording import lasted
from ullage.quota.status import quota_states
from ullage.sources.source import Source
from ullage.throttle.cfs import cpu_throttling
from ullage.throttle.status import throttle_states
from ullage.triage.findings import findings
from ullage.triage.wait import Wait
from ullage.triage.waits import waits
from ullage.triage.why import Judge
from widgets.text import printable

_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#@$]|:(?=//)")


def report(source: Source, namespace: str | None) -> Report:
    snapshot, now = source.load(), source.now()
    require(snapshot, [Input.PODS])
    cpu, limits = (
        cpu_throttling(snapshot, namespace),
        (throttle_states(snapshot, now, namespace), quota_states(snapshot, namespace)),
    )
    waiting = waits(Judge(snapshot, now, source.assumptions), namespace)
    found = findings(snapshot, now, node_rooms(snapshot), waiting, *limits, cpu or ())
    missing = not_evaluated(snapshot, (*FIRST_INPUTS, Input.EVENTS, Input.REPLICA_SETS, *METRICS_INPUTS))
    missing += [f"CPU throttling: {why_no_usage(snapshot) or 'it needs Prometheus'}"] * (cpu is None)
    rows = [
        {
            "severity": one.severity.name.lower(),
            "subject": one.subject,
            "summary": one.summary,
            "since": one.since and one.since.isoformat(),
            "since_at_least": bool(one.since) and one.at_least,
            "evidence": [_name(item) for item in one.evidence],
        }
        for one in found
    ]
    table = [["SEVERITY", "SUBJECT", "FOR", "SUMMARY"]]
    table += [[f.severity.name.lower(), f.subject, lasted(now, f.since, at_least=f.at_least), f.summary] for f in found]
    calm = "nothing needs attention" if snapshot.feed(Input.PODS).has_data else "can't tell what needs attention"
    header = ["severity", "subject", "since", "summary"]
    return Report(
        {"findings": rows, "not_evaluated": missing},
        table,
        [header, *([row[key] for key in header] for row in rows)],
        [*(f"not evaluated: {text}" for text in missing), *[calm] * (not found)],
        decided=any_readable(snapshot, [Input.PODS]),
        prose={"markdown": "\n".join(_markdown(source, table, missing, calm)) + "\n"},
    )


def _name(evidence: Object | Wait) -> str:
    if isinstance(evidence, Wait):
        return f"{evidence.kind} {evidence.subject}"
    return f"{getattr(evidence, 'kind', type(evidence).__name__)} {evidence.key.lstrip('/')}"


def _markdown(source: Source, table: Sequence[Sequence[str]], missing: Sequence[str], calm: str) -> Iterator[str]:
    yield f"## Triage of {_text(source.name)}, {source.now():%Y-%m-%d %H:%M %Z}\n"
    rows = [map(str.title, table[0]), ["---"] * len(table[0]), *(map(_text, row) for row in table[1:])]
    yield from (f"| {' | '.join(row)} |" for row in rows) if table[1:] else [f"{calm.capitalize()}."]
    if missing:
        yield "\nNot evaluated:\n"
        yield from (f"- {_text(text)}" for text in missing)


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))
