"""The panes, and the pages that open from them."""

from collections.abc import Callable

from tui.screens.nodes import Nodes
from tui.screens.overview import Overview
from tui.screens.quotas import Quotas
from tui.screens.throttles import Throttles
from tui.view import View

PANES: dict[str, Callable[[], View]] = {"overview": Overview, "nodes": Nodes, "throttles": Throttles, "quotas": Quotas}
