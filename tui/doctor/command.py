from collections import defaultdict
from collections.abc import Iterator, Sequence
from textwrap import fill

from tui.cli.options import DEFAULT_OPTIONS, CommonOptions, OutputFormat
from tui.cli.report import CommandReport
from tui.cli.runner import run_report
from tui.settings import UserSettings, settings_path
from ullage.model.wording import join_some, pluralize
from ullage.sources.doctor.checks import CONNECTION, OBJECTS, DoctorCheck
from ullage.sources.source import Source
from widgets.text import printable

_SYMBOLS = {"ok": "●", "partial": "▲", "forbidden": "⊘", "absent": "○", "failed": "✖", "loading": "◌"}
_WIDTH = 79


def doctor(*, options: CommonOptions = DEFAULT_OPTIONS, output: OutputFormat = "table") -> int:
    """Check what Ullage can reach and read, and say which answers are affected by what it can't.

    Exits 1 if something is forbidden, partly readable or failing, and 2 if the API server can't be reached.
    """
    return run_report(options, output, lambda source: doctor_report(source, options.settings))


def doctor_report(source: Source, settings: UserSettings) -> CommandReport:
    file = settings_path()
    named = settings.contexts
    unused = f"; it has nothing for {source.name}, but for {join_some(named)}" * bool(
        named and source.name not in named
    )
    checks = [
        DoctorCheck(CONNECTION, "settings", "ok" if file.exists() else "absent", f"{file}{unused}"),
        DoctorCheck(CONNECTION, source.name, "ok", source.address),
        *source.checkup(),
    ]
    return CommandReport(
        {"checks": [check._asdict() for check in checks]},
        [],
        [DoctorCheck._fields, *checks],
        answer_is_no=any(check.is_fault for check in checks),
        failed=any(check.is_fault for check in checks if check.area == CONNECTION),
        text_by_format={"table": "".join(f"{line}\n" for line in _lines(checks))},
    )


def _lines(checks: Sequence[DoctorCheck]) -> Iterator[str]:
    """Checks that came out alike share a line."""
    for area in dict.fromkeys(check.area for check in checks):
        yield area.capitalize()
        alike = defaultdict(list)
        for check in sorted((one for one in checks if one.area == area), key=lambda one: one.is_fault):
            alike[check.state, _gist(check), check.cost].append(check.name)
        for (state, detail, cost), names in alike.items():
            what = pluralize(len(names), "resource") if (area, state) == (OBJECTS, "ok") else ", ".join(names)
            yield _wrapped(f"{_SYMBOLS[state]} {state:9} ", f"{what}: {detail}" if detail else what)
            if cost:
                yield _wrapped(" " * 12, f"→ {cost}")


def _gist(check: DoctorCheck) -> str:
    """What is wrong with a kind, without the kind's own name."""
    if check.area != OBJECTS:
        return check.detail.removeprefix("forbidden: ")
    if check.state == "absent":
        return ""
    words = [word for word in check.detail.removeprefix("forbidden: ").split() if word.split(".")[0] != check.name]
    return " ".join(words).removesuffix(" on").replace(" on in ", " in ")


def _wrapped(lead: str, text: str) -> str:
    indent = " " * (len(lead) + 2)
    return fill(printable(text), _WIDTH, initial_indent=f"  {lead}", subsequent_indent=indent, break_long_words=False)
