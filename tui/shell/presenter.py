"""The loop that keeps the visible view up to date, without making a key wait for the cluster."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tui.shell.context import ViewContext
from tui.shell.panels import ApplyUpdate
from tui.shell.session import Session
from tui.shell.tasks import run_in_background
from tui.shell.view import View
from ullage.errors import UllageError, log_exception, safe_message

_MIN_POLL_SECONDS = 0.3
_MAX_POLL_SECONDS = 0.7
_REST_FACTOR = 9
"""Within those limits, wait this many times the CPU time of the last refresh. Keys are slower during a refresh."""
_REPAINT_SECONDS = 0.05
_MAX_AGE_SECONDS = 5
"""Refresh at least this often: ages and timed overrides change even when no object does."""


class _PreparedView(NamedTuple):
    context: ViewContext
    apply_update: ApplyUpdate
    error: str = ""


class Presenter:
    """Refreshes the visible view: it computes the content on a thread, and then shows it on the UI thread."""

    def __init__(self, current_view: Callable[[], View], after_refresh: Callable[[], None]) -> None:
        self.context: ViewContext | None = None
        """What the screen was last computed from. It is None until a session is connected."""
        self.namespace: str | None = None
        self.error = ""
        """Why the last refresh failed, if it did."""
        self._session: Session | None = None
        self._current_view = current_view
        self._after_refresh = after_refresh
        self._lock = asyncio.Lock()
        self._refresh_now = asyncio.Event()
        self._refresh_at_next_poll = False
        self._is_behind_user = False
        self._refreshed_at = 0.0
        self._cpu_seconds = 0.0

    def show_session(self, session: Session | None) -> None:
        self._session = session
        self.context = None
        self.invalidate()

    def require_context(self) -> ViewContext:
        """Return the current context, or raise an error for the user if there is none yet."""
        if self.context is None:
            raise UllageError("Ullage is still connecting; try again in a moment")
        return self.context

    def invalidate(self, *, wake: bool = True) -> None:
        """Note that the user changed what should be shown. With `wake`, start a refresh at once."""
        self._is_behind_user = True
        if wake:
            self._refresh_now.set()

    def pause_loading(self) -> None:
        """Pause the threads that decode objects for a moment, so that a whole screen can be drawn quickly."""
        if self._session:
            self._session.source.store.defer_writes(_REPAINT_SECONDS)

    async def catch_up(self) -> None:
        """Wait until the screen shows what the user last asked for, so that a key acts on the right row."""
        if self._is_behind_user:
            await self._refresh()

    async def run(self) -> None:
        """Refresh whenever the user, the cluster or the clock has changed something. It never returns."""
        while True:
            poll_seconds = min(max(_MIN_POLL_SECONDS, _REST_FACTOR * self._cpu_seconds), _MAX_POLL_SECONDS)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._refresh_now.wait(), poll_seconds)
            if self._refresh_now.is_set() or self._is_outdated():
                await self._refresh()

    def _request_refresh(self) -> None:
        self._refresh_at_next_poll = True

    def _is_outdated(self) -> bool:
        if self.context is None:
            return False
        if self._refresh_at_next_poll or time.monotonic() > self._refreshed_at + _MAX_AGE_SECONDS:
            return True
        return self.context.source.store.changed_since(self.context.snapshot)

    async def _refresh(self) -> None:
        async with self._lock:
            self._refresh_now.clear()
            self._refresh_at_next_poll = False
            session = self._session
            view = self._current_view()
            if session is None:
                return
            prepared = await run_in_background("refreshing the view", partial(self._prepare, session, view))
            if session is not self._session or view is not self._current_view():
                return  # The user went elsewhere in the meantime.
            self.context = prepared.context
            self.error = prepared.error
            self._refreshed_at = time.monotonic()
            self._is_behind_user = self._refresh_now.is_set()
            prepared.apply_update()
            self._after_refresh()

    def _prepare(self, session: Session, view: View) -> _PreparedView:
        context = ViewContext(session, self.namespace, self._request_refresh)
        try:
            return _PreparedView(context, view.prepare(context))
        except Exception as error:  # A bug in one view must not take the other panes from the user.
            log_exception(f"refreshing {view.heading}", error)
            return _PreparedView(context, lambda: None, safe_message(error))
        finally:
            self._cpu_seconds = time.thread_time()
