"""The panes, and the pages that open from them."""

from importlib import import_module

from tui.shell.view import View

_VIEWS = {
    "overview": "overview.pane:OverviewPane",
    "nodes": "nodes.pane:NodesPane",
    "throttles": "throttles.pane:ThrottlesPane",
    "quotas": "quotas.pane:QuotasPane",
    "pending": "pending.pane:PendingPane",
    "whatif": "whatif.pane:WhatIfPane",
    "simon": "simon.pane:SimonPane",
    "reporter": "reporter.pane:ReporterPane",
    "help": "shell.help_page:HelpPage",
    "sources": "shell.sources_page:SourcesPage",
}


def open_view(name: str) -> View:
    """Each is imported when first shown, since together they need most of the library."""
    module, _, class_name = _VIEWS[name].partition(":")
    view: View = getattr(import_module(f"tui.{module}"), class_name)()
    return view
