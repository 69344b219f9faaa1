from collections.abc import Sequence
from typing import NamedTuple

from ullage.model.node import Node


class SelectedNodeGroup(NamedTuple):
    label: str
    value: str
    nodes: Sequence[Node]
