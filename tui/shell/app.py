"""The console: a stack of views between a header and a footer, driven by the table of actions."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, cast

from textual import events
from textual.app import ComposeResult

from tui.recording.controls import RecordingControls, ReplayControls
from tui.screens import open_view
from tui.settings import DEFAULT_SETTINGS, UserSettings
from tui.shell import choices, chrome
from tui.shell.background import run_in_background
from tui.shell.keys import ACTIONS, AT_ONCE, BY_KEY, PANES, KeyAction
from tui.shell.line_editing import apply_key
from tui.shell.login_prompt import run_login_in_terminal
from tui.shell.navigation import ViewStack
from tui.shell.picker import Picker, PickerRequest
from tui.shell.presenter import Presenter
from tui.shell.target import ConsoleTarget
from tui.shell.themed_app import ThemedApp
from tui.shell.themes import ThemeName
from tui.shell.view import View
from ullage.errors import UllageError
from ullage.model.incomplete import IncompleteInput, incomplete_inputs
from ullage.model.sync_status import SyncState
from ullage.model.wording import pluralize
from ullage.sources.kinds import POD
from widgets.canvas import Canvas
from widgets.text import Line, printable

if TYPE_CHECKING:
    from ullage.whatif.scenario import Change

_MESSAGE_SECONDS = 4


class ConsoleApp(ThemedApp, inherit_bindings=False):
    CSS_PATH = "console.tcss"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = None
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (140, "wide")]
    VERTICAL_BREAKPOINTS = [(0, "short"), (34, "tall")]

    def __init__(
        self,
        target: ConsoleTarget,
        namespace: str | None = None,
        theme: ThemeName | None = None,
        settings: UserSettings = DEFAULT_SETTINGS,
    ) -> None:
        super().__init__(theme, settings)
        self.target = target
        self.failure: UllageError | None = None
        """Why it could not start, to be told once the terminal is restored."""
        self.presenter = Presenter(lambda: self.view, self._draw_chrome)
        self.presenter.namespace = namespace
        self.picker: Picker | None = None
        self._filtering = False
        self._message: Line = []
        self._header, self._banner, self._footer = (Canvas(id=name) for name in ("header", "banner", "footer"))
        self._banner.display = False
        self._views = ViewStack(self.presenter.make_way, self._view_changed)
        self.deck = RecordingControls(self.presenter, self.notify_user)
        self.apply_theme_for(target.context)

    @property
    def view(self) -> View:
        return self._views.current

    def compose(self) -> ComposeResult:
        yield from (self._header, self._banner, self._views, self._footer)

    def on_mount(self) -> None:
        self._draw_chrome()
        self.set_interval(1, self._draw_chrome)
        self.run_worker(self.presenter.run())
        self.call_after_refresh(self.call_later, self._start)

    def on_resize(self) -> None:
        self.call_after_refresh(self.presenter.invalidate)  # A panel that was hidden has computed nothing.

    def on_unmount(self) -> None:
        self.deck.finish()
        self.presenter.use(None)

    async def _start(self) -> None:
        """What the first frame should not wait for."""
        try:
            self.target = self.target.resolve() if self.target.resolve else self.target
        except UllageError as error:
            self.failure = error
            self.exit()
            return
        await self._views.prepare_panes()
        self._connect()

    def _connect(self) -> None:
        from tui.shell.session import Session

        async def connect(target: ConsoleTarget) -> None:
            try:
                source = await run_in_background(lambda: target.open(partial(run_login_in_terminal, self)))
            except UllageError as error:
                self.notify_user(str(error), "bad")
            else:
                self.presenter.use(Session(source, self.settings.for_context(target.context).columns))
                source.follow()
                if source.caveat:
                    self.notify_user(source.caveat, "warn")

        self.apply_theme_for(self.target.context)
        self.run_worker(connect(self.target), group="connect", exclusive=True)

    # Keys

    async def on_key(self, event: events.Key) -> None:
        event.prevent_default()
        self._message = []
        was_prompting = self._is_prompting
        if event.key == "ctrl+c":
            self.exit()
        elif self.picker:
            await self._pick(self.picker, event)
        elif self.view.is_typing:
            await self._run(partial(self.view.type_key, event))
            self.presenter.invalidate()
        elif self._filtering:
            self._filtering = event.key not in ("enter", "escape", "down", "up")
            self._filter("" if event.key == "escape" else apply_key(self.view.filter_text, event))
        elif action := BY_KEY.get(event.key):
            await self._perform(action)
            self.view.after_key()
        self._draw_chrome()
        if was_prompting and not self._is_prompting:
            # A view starts what the prompt asked for when it is next prepared. No later key may overtake that.
            await self.presenter.catch_up()

    @property
    def _is_prompting(self) -> bool:
        """Whether keys go to a picker, a text field or the filter, instead of running actions."""
        return self.picker is not None or self.view.is_typing or self._filtering

    def on_paste(self, event: events.Paste) -> None:
        text = " ".join(event.text.split())
        if self.picker:
            self.picker.type(self.picker.typed + text)
        elif self.view.is_typing:
            for character in text:
                self.view.type_key(events.Key(character, character))
            self.presenter.invalidate()
        elif self._filtering:
            self._filter(self.view.filter_text + text)

    def _filter(self, text: str) -> None:
        if text != self.view.filter_text:
            self.view.set_filter(text)
            self.presenter.invalidate()

    async def _pick(self, picker: Picker, event: events.Key) -> None:
        action = None if event.is_printable else BY_KEY.get(event.key)
        if event.key in ("enter", "escape"):
            choice, self.picker = picker.table.selected, None
            await picker.remove()
            if choice and event.key == "enter":
                await self._run(choice.run)
                self.presenter.invalidate()
            elif event.key == "enter":
                self.notify_user(f"Nothing matches {picker.typed!r}; nothing was changed", "bad")
        elif action and hasattr(picker.table, f"action_{action.name}"):
            getattr(picker.table, f"action_{action.name}")()
        else:
            picker.type(apply_key(picker.typed, event))

    def _handler(self, action: KeyAction) -> Callable[[], object] | None:
        view = self.view
        if not view.is_available(action.name) or (
            action.name == "back" and not (self._views.pages or view.filter_text)
        ):
            return None
        if action.name in ("context", "reconnect") and not self.target.switch:
            return None
        if action in PANES:
            return partial(self._views.show_pane, action.name)
        recording = (scene := self.presenter.scene) and scene.recording
        player = ReplayControls(recording) if recording and recording.times[1:] else None
        owners = view.active, view, self, self.deck, player
        handlers = (getattr(owner, f"action_{action.name}", None) for owner in owners)
        return next(filter(None, handlers), None)

    async def _perform(self, action: KeyAction) -> None:
        if action.name not in AT_ONCE:
            await self.presenter.catch_up()
        if handler := self._handler(action):
            await self._run(handler)
            if action.changes_rows:
                self.presenter.invalidate()

    async def _run(self, handler: Callable[[], object]) -> None:
        try:
            outcome = handler()
            outcome = await outcome if inspect.isawaitable(outcome) else outcome
        except UllageError as error:
            self.notify_user(str(error), "bad")
            return
        if isinstance(outcome, PickerRequest):
            self.picker = Picker(outcome)
            await self.screen.mount(self.picker)
        elif isinstance(outcome, View):
            await self._views.push(outcome)
        elif isinstance(outcome, str):
            self.notify_user(outcome, "ok")

    # Views

    def _view_changed(self) -> None:
        # Paint the view as it was before working out what has changed since.
        self.presenter.invalidate(wake=False)
        self.call_after_refresh(self.presenter.invalidate)

    async def action_back(self) -> None:
        if self.view.filter_text:
            self._filter("")
        else:
            await self._views.pop()

    def action_open(self) -> View | None:
        panel = self.view.active
        if not panel.listing.open_row or panel.selected is None:
            return None
        panel.move_to(panel.cursor)  # From now on the cursor follows this row.
        return panel.listing.open_row(panel.selected)

    def action_try(self) -> PickerRequest:
        from tui.whatif.offers import offer_changes
        from tui.whatif.pane import WhatIfPane

        async def try_out(change: "Change") -> None:
            cast(WhatIfPane, self._views.pane_named("whatif")).add(change)
            await self._views.show_pane("whatif")

        if self.presenter.scene is None:
            raise UllageError("still connecting; try again in a moment")
        return offer_changes(self.view.selected_object(), self.presenter.scene, try_out)

    def action_help(self) -> View | None:
        return None if self.view.heading == "Help" else open_view("help")

    def action_sources(self) -> View | None:
        return None if self.view.heading == "Sources" else open_view("sources")

    def action_filter(self) -> None:
        self._filtering = True

    def action_copy(self) -> None:
        if clipping := self.view.clipboard_text():
            self._copy("\n".join(map(printable, clipping.text.split("\n"))), clipping.description)

    async def action_copy_table(self) -> None:
        sheet = self.view.active.sheet
        if sheet.rows:
            self._copy(await run_in_background(sheet.as_text), pluralize(len(sheet.rows), "row"))

    def _copy(self, text: str, what: str) -> None:
        """By OSC 52, which reaches the clipboard of the machine that the user sits at."""
        self.copy_to_clipboard(text)
        self.notify_user(f"Copied {what}", "ok")

    # Choices

    def action_palette(self) -> PickerRequest:
        offered = ((action, handler) for action in ACTIONS if (handler := self._handler(action)))
        return choices.commands(offered, self.action_context(), self.action_namespace())

    def action_context(self) -> PickerRequest:
        return choices.contexts(self.target, self.action_reconnect)

    def action_namespace(self) -> PickerRequest:
        return choices.namespaces(self.presenter.scene, self._show_namespace)

    async def _show_namespace(self, name: str | None) -> None:
        self.presenter.namespace, scene = name, self.presenter.scene
        if scene and not scene.snapshot.sync_status(POD).covers(name or ""):
            await self.action_reconnect()  # The user may have rights there, though not everywhere.

    async def action_reconnect(self, context: str = "") -> None:
        if self.target.switch:
            self.target = self.target.switch(context, self.presenter.namespace)
            self.deck.finish()
            self.presenter.use(None)
            await self._views.start_over()  # Nothing of the other cluster may stay under this one's name.
            self._connect()

    # Chrome

    def notify_user(self, message: str, tone: str) -> None:
        """Only good news goes by itself; the rest stays until a key is pressed."""
        shown = self._message = [(f" {message}", tone)]

        def expire() -> None:
            if self._message is shown and tone == "ok":
                self._message = []

        self.set_timer(_MESSAGE_SECONDS, expire)
        self._draw_chrome()

    def _draw_chrome(self) -> None:
        scene, view, target = self.presenter.scene, self.view, self.target
        trail = [page.heading for page in self._views.pages]
        deck = chrome.replay_mark(scene.recording) if scene and scene.recording else []
        deck = deck or (chrome.recording_mark(self.deck.recorder.frames) if self.deck.recorder else [])
        self._header.paint(
            lambda width, _: [
                chrome.title_line(target.name, target.address, scene, deck, width),
                chrome.tabs_line(self._views.pane, trail, scene, width),
            ]
        )
        trouble = incomplete_inputs(scene.snapshot, view.inputs) if scene else []
        if scene and (notice := scene.source.notice()):
            trouble = [IncompleteInput(SyncState.LOADING, f"login: {notice}")]
        if self.presenter.fault:
            trouble = [IncompleteInput(SyncState.STALE, f"this view is not up to date: {self.presenter.fault}")]
        self._banner.display = bool(trouble)
        view.set_class(any(gap.state is SyncState.STALE for gap in trouble), "stale")
        if scene and trouble:
            self._banner.paint(lambda width, _: [chrome.banner_line(trouble, scene.source.now(), width)])
        self._footer.paint(lambda width, _: [self._footer_line(width)])

    def _footer_line(self, width: int) -> Line:
        if self.picker:
            return chrome.PICKER_KEYS
        if self.view.is_typing:
            return chrome.TYPING_KEYS
        if self._filtering:
            return chrome.prompt_line(self.view.filter_text, width)
        offered = [action for action in ACTIONS if action.footer and self._handler(action)]
        return self._message or chrome.footer_line(offered, self.view.filter_text, width, ascii=self.settings.ascii)
