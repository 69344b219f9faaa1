"""Checks the YAML of Kubernetes objects for what a YAML parser lets pass: a list that is cut short, and repeated keys.

Both come from saving kubectl's output. It writes a list's `kind` last, and puts no `---` before what `>>` appends.
"""

from collections.abc import Iterator

import yaml

from ullage.errors import UllageError

_FIRST_KEYS = ("apiVersion", "kind")


def separate_objects(name: str, document: yaml.Node) -> Iterator[yaml.Node]:
    """Yield each object or list that was written into one YAML document. Raise UllageError if one is not whole."""
    if not isinstance(document, yaml.MappingNode):
        yield document
        return
    for mapping in _split_where_keys_start_again(document):
        _require_distinct_keys(name, mapping)
        fields = {key.value: value for key, value in mapping.value if isinstance(key, yaml.ScalarNode)}
        if items := fields.get("items"):
            _require_list_kind(name, mapping, fields.get("kind"))
            for item in items.value:
                if isinstance(item, yaml.MappingNode):
                    _require_distinct_keys(name, item)
        yield mapping


def _split_where_keys_start_again(document: yaml.MappingNode) -> Iterator[yaml.MappingNode]:
    part = yaml.MappingNode(document.tag, [], document.start_mark, flow_style=document.flow_style)
    keys: list[object] = []
    for key, value in document.value:
        has_content = "metadata" in keys or "items" in keys
        if has_content and key.value in _FIRST_KEYS and key.value in keys:
            yield part
            part = yaml.MappingNode(document.tag, [], key.start_mark, flow_style=document.flow_style)
            keys = []
        if key.value in _FIRST_KEYS or key.value in ("metadata", "items"):
            keys.append(key.value)
        part.value.append((key, value))
    yield part


def _require_distinct_keys(name: str, mapping: yaml.MappingNode) -> None:
    """Refuse an object that repeats one of its own fields. Deeper down the last value counts, as it does in kubectl."""
    values: dict[str, yaml.Node] = {}
    for key, value in mapping.value:
        if not isinstance(key, yaml.ScalarNode) or key.value == "<<":
            continue
        first_value = values.setdefault(key.value, value)
        if first_value is not value and first_value.value != value.value:
            raise UllageError(
                f"{name}, line {key.start_mark.line + 1}: the key `{key.value}` is repeated, so its first value "
                "would be lost; remove one, or if a new object starts here, put a line of --- before it"
            )


def _require_list_kind(name: str, mapping: yaml.MappingNode, kind: yaml.Node | None) -> None:
    if mapping.flow_style:  # Its closing bracket shows that it is whole.
        return
    _, last_value = mapping.value[-1]
    if kind is None or (kind is last_value and not str(kind.value).lower().endswith("list")):
        raise UllageError(
            f"{name}, line {mapping.start_mark.line + 1}: the list is cut short: it has `items` but no `kind: List`, "
            "which kubectl writes last; save it again"
        )
