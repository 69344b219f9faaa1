"""The group of nodes under the cursor, which the what-if pane can drain, lose or grow."""

from collections.abc import Sequence
from typing import NamedTuple

from ullage.model.node import Node


class SelectedNodeGroup(NamedTuple):
    """The nodes whose `label` has this `value`."""

    label: str
    value: str
    nodes: Sequence[Node]
