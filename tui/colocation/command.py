from typing import Annotated

from cyclopts import Parameter

from tui.cli.options import DEFAULT_OPTIONS, CommonOptions, OutputFormat
from tui.cli.report import CommandReport, amounts_as_json, in_base_units, not_evaluated, raise_if_failed
from tui.cli.runner import run_report
from ullage.errors import UllageError, log_exception
from ullage.headroom.colocation import colocation_breakdown
from ullage.headroom.rooms import node_rooms
from ullage.katalyst.kinds import AGENT_KINDS, ROOM_KINDS
from ullage.model.metrics import METRICS_INPUTS
from ullage.model.resources import MEASURED_RESOURCES
from ullage.model.wording import did_you_mean, format_amount
from ullage.sources.kinds import NODE
from ullage.sources.source import Source
from widgets.text import align_columns


def colocation(
    node: Annotated[str, Parameter(help="The node's name.")],
    /,
    *,
    options: CommonOptions = DEFAULT_OPTIONS,
    output: OutputFormat = "table",
) -> int:
    """Show how Katalyst or Caelus divides a node's CPU and memory, and how much it offers to low-priority pods."""
    return run_report(options, output, lambda source: colocation_report(source, node))


def colocation_report(source: Source, node: str) -> CommandReport:
    inputs = (*ROOM_KINDS, *AGENT_KINDS, *METRICS_INPUTS)
    raise_if_failed(snapshot := source.load(inputs), [NODE])
    if not (room := next((room for room in node_rooms(snapshot) if room.name == node), None)):
        raise UllageError(
            snapshot.sync_status(NODE).problem or f"there is no node {node}{did_you_mean(node, snapshot.nodes)}"
        )
    missing = not_evaluated(snapshot, inputs)
    try:
        gauges = source.caelus_gauges(node)
    except UllageError as error:
        log_exception(f"reading Caelus's gauges for {node}", error)
        gauges, missing = [], [*missing, str(error)]
    if not (found := colocation_breakdown(snapshot, room, gauges, source.now())):
        raise UllageError("; ".join([f"neither Katalyst nor Caelus is seen to offer room on {node}", *missing]))
    document = {
        "node": node,
        "source": found.source,
        "room": [
            {"name": bar.name.strip(), **(amounts_as_json(bar.size, MEASURED_RESOURCES) or {})} for bar in found.bars
        ],
        "figures": [figure._asdict() for figure in found.figures],
        "warnings": found.warnings,
        "not_evaluated": missing,
    }
    table = [[found.source.upper(), "CPU", "MEMORY", ""]]
    for bar in found.bars:
        sizes = (format_amount(name, bar.size[name]) if name in bar.size else "?" for name in MEASURED_RESOURCES)
        table.append([bar.name, *sizes, bar.meaning])
    records: list[list[object]] = [["section", "name", "value", "unit"]]
    for bar in found.bars:
        units = zip(MEASURED_RESOURCES, ("cores", "bytes"), strict=True)
        records += [["room", bar.name.strip(), in_base_units(bar.size.get(name)), unit] for name, unit in units]
    text = f"{align_columns(table)}\n{align_columns([[one.section, one.name, str(one)] for one in found.figures])}"
    notes = [*found.warnings, *(f"not evaluated: {gap}" for gap in missing)]
    return CommandReport(document, table, [*records, *found.figures], notes, text_by_format={"table": text})
