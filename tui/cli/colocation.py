from tui.cli.report import Report, not_evaluated, number, numbers, require
from ullage.errors import UllageError
from ullage.headroom.colocation import colocation
from ullage.headroom.rooms import node_rooms
from ullage.model.resources import MEASURED
from ullage.model.snapshot import AGENT_INPUTS, METRICS_INPUTS, ROOM_INPUTS, Input
from ullage.model.wording import amount, nearest
from ullage.sources.source import Source
from widgets.text import aligned


def report(source: Source, node: str) -> Report:
    inputs = (*ROOM_INPUTS, *AGENT_INPUTS, *METRICS_INPUTS)
    require(snapshot := source.load(inputs), [Input.NODES])
    if not (room := next((room for room in node_rooms(snapshot) if room.name == node), None)):
        raise UllageError(
            snapshot.feed(Input.NODES).problem or f"there is no node {node}{nearest(node, snapshot.nodes)}"
        )
    missing = not_evaluated(snapshot, inputs)
    try:
        gauges = source.caelus_gauges(node)
    except UllageError as error:
        gauges, missing = [], [*missing, str(error)]
    if not (found := colocation(snapshot, room, gauges, source.now())):
        raise UllageError("; ".join([f"neither Katalyst nor Caelus is seen to offer room on {node}", *missing]))
    document = {
        "node": node,
        "source": found.source,
        "room": [{"name": bar.name.strip(), **(numbers(bar.size, MEASURED) or {})} for bar in found.bars],
        "figures": [figure._asdict() for figure in found.figures],
        "warnings": found.warnings,
        "not_evaluated": missing,
    }
    table = [[found.source.upper(), "CPU", "MEMORY", ""]]
    for bar in found.bars:
        sizes = (amount(name, bar.size[name]) if name in bar.size else "?" for name in MEASURED)
        table.append([bar.name, *sizes, bar.meaning])
    records: list[list[object]] = [["section", "name", "value", "unit"]]
    for bar in found.bars:
        units = zip(MEASURED, ("cores", "bytes"), strict=True)
        records += [["room", bar.name.strip(), number(bar.size.get(name)), unit] for name, unit in units]
    text = f"{aligned(table)}\n{aligned([[one.section, one.name, str(one)] for one in found.figures])}"
    notes = [*found.warnings, *(f"not evaluated: {gap}" for gap in missing)]
    return Report(document, table, [*records, *found.figures], notes, prose={"table": text})
