"""`ullage` without a command: it opens the console."""

import sys
from functools import partial
from typing import Annotated

from cyclopts import Parameter
from msgspec.structs import replace

from tui.cli.log_file import is_logging_to_terminal
from tui.cli.options import DEFAULT_OPTIONS, CommonOptions
from tui.cli.sources import apply_assumptions, cluster_access, open_offline_source
from tui.features import global_controls, pane_entries
from tui.settings import wants_ascii
from tui.shell.target import ConsoleTarget, deferred_target, fixed_target
from tui.shell.themes import ThemeName
from ullage.errors import UllageError


def console(
    *,
    options: CommonOptions = DEFAULT_OPTIONS,
    theme: Annotated[ThemeName | None, Parameter(env_var="ULLAGE_THEME", help="The console's colours.")] = None,
    ascii: Annotated[bool, Parameter(help="Draw with ASCII characters only. Or set ULLAGE_ASCII=1.")] = False,
    no_mouse: Annotated[bool, Parameter(help="Don't use the mouse, so that the terminal can select text.")] = False,
) -> int:
    """Open the console, and return its exit status when the user quits."""
    if not sys.stdout.isatty():
        raise UllageError(
            "the console needs a terminal; in a pipe or a script, use a command such as `ullage triage` "
            "(`ullage --help` lists them)"
        )
    if is_logging_to_terminal():
        raise UllageError("the log would be written over the console's screen; give --log-file a file, not a terminal")
    # These import Textual, which the other commands must not wait for.
    from tui.shell.app import ConsoleApp
    from tui.shell.launch import launch

    if options.is_live:
        target = deferred_target(partial(_live_target, options))
    else:
        target = fixed_target(apply_assumptions(options, open_offline_source(options)))
    saved = options.settings
    settings = replace(saved, ascii=ascii or wants_ascii(saved), mouse=saved.mouse and not no_mouse)
    return launch(ConsoleApp(target, pane_entries(), global_controls(), options.namespace, theme, settings))


def _live_target(options: CommonOptions) -> ConsoleTarget:
    """Return the live cluster as a target. This reads the kubeconfig, so it is called after the first frame."""
    from tui.shell.live_target import live_target

    return live_target(cluster_access(options), partial(apply_assumptions, options), settings=options.settings)
