"""Lists every field that a recording can hold. Run as `python -m tests.recording.fields` for the manual's table."""

from typing import get_args

from msgspec import inspect

from ullage.recording.format import RecordingHeader, RecordingLine
from ullage.registry import all_kinds


def table():
    found = {}

    def visit(part):
        if isinstance(part, inspect.StructType):
            if part.cls not in found:
                found[part.cls] = [field.encode_name for field in part.fields]
                visit([field.type for field in part.fields])
        elif isinstance(part, inspect.Type):
            visit([getattr(part, name) for name in part.__struct_fields__])
        elif isinstance(part, list | tuple):
            for item in part:
                visit(item)

    visit(inspect.multi_type_info([RecordingHeader, *get_args(RecordingLine), *(kind.record for kind in all_kinds())]))
    return "".join(f"| {record.__name__} | {', '.join(fields)} |\n" for record, fields in found.items())


if __name__ == "__main__":
    print(table(), end="")  # noqa: T201
