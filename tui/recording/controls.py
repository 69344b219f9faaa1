"""The console's keys for making a recording, and for moving through one that is being replayed.

The recorder is imported on first use. It loads numpy, which would delay the console's connection to the cluster.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, cast

from tui.shell.controls import GlobalControls
from tui.shell.keys import KeyAction
from tui.shell.navigation import ViewStack
from tui.shell.picker import PickerChoice, PickerRequest
from tui.shell.presenter import Presenter
from tui.shell.tasks import run_in_background
from ullage.errors import UllageError, log_exception, safe_message
from ullage.model.sync_status import SyncState
from ullage.model.wording import pluralize
from ullage.recording.replay import Recording
from ullage.registry import all_inputs
from ullage.sources.source import Source
from widgets.text import Line

if TYPE_CHECKING:
    from ullage.recording.recorder import Recorder

_ONE_FRAME = {"this moment": timedelta(0)}
_DURATIONS = {"5 minutes": timedelta(minutes=5), "an hour": timedelta(hours=1), "until stopped": timedelta(days=1)}
_JUMP_SHARE = 0.1
"""How far `<` and `>` move, as a share of the whole recording."""


class RecordingControls(GlobalControls):
    """The key that starts and stops a recording of the current cluster."""

    keys = (KeyAction("record", ("R",), "record", "Record what Ullage sees to a file; press again to stop"),)

    def __init__(self, presenter: Presenter, views: ViewStack, notify_user: Callable[[str, str], None]) -> None:
        super().__init__(presenter, views, notify_user)
        self._active_recorder: Recorder | None = None
        self._all_recorders: list[Recorder] = []
        self._task: asyncio.Task[None] | None = None
        """Kept only because asyncio may drop a task that nothing refers to."""

    def header_badge(self) -> Line:
        return [(f"● rec {self._active_recorder.frames}", "bad")] if self._active_recorder else []

    def finish(self) -> list[str]:
        for recorder in self._all_recorders:
            recorder.close()
        return [_summary(recorder) for recorder in self._all_recorders]

    def action_record(self) -> PickerRequest | None:
        from ullage.recording.recorder import default_recording_path

        if self._active_recorder:
            self._active_recorder.stopped.set()
            return None
        context = self.presenter.require_context()
        if any(context.snapshot.sync_status(kind).state is SyncState.LOADING for kind in all_inputs()):
            raise UllageError("the cluster is still loading; try again in a moment")
        source = context.source
        durations = _ONE_FRAME | _DURATIONS if source.is_live else _ONE_FRAME
        destination = f"to {default_recording_path(source)}"
        choices = [
            PickerChoice(label, destination, partial(self._start, source, duration))
            for label, duration in durations.items()
        ]
        return PickerRequest("Record", choices)

    def _start(self, source: Source, duration: timedelta) -> None:
        from ullage.recording.recorder import Recorder, default_recording_path

        recorder = Recorder(source, default_recording_path(source))
        self._active_recorder = recorder
        self._all_recorders.append(recorder)
        self._task = asyncio.create_task(self._record(recorder, duration))

    async def _record(self, recorder: Recorder, duration: timedelta) -> None:
        try:
            await run_in_background("recording", partial(recorder.run, duration))
            message = _summary(recorder)
            tone = "accent"
        except Exception as error:
            log_exception("recording", error)
            message = f"Recording stopped: {safe_message(error)}"
            tone = "bad"
        recorder.close()
        self._active_recorder = None
        self.notify_user(message, tone)


def _summary(recorder: Recorder) -> str:
    if not recorder.frames:
        return "The recording ended before its first frame, so no file was kept"
    return f"Recorded {pluralize(recorder.frames, 'frame')} in {recorder.path}"


class ReplayControls(GlobalControls):
    """The keys that play, pause and seek. They are available while the source is a recording of several frames."""

    keys = (
        KeyAction("pause", ("p",), "play/pause", "Play or pause a recording", footer=2, aliases="play"),
        KeyAction("rewind", ("less_than_sign",), "rewind", "Jump back by a tenth of the recording", footer=6),
        KeyAction("forward", ("greater_than_sign",), "forward", "Jump forward by a tenth of the recording", footer=6),
        KeyAction("go_to", ("at",), "go to", "Go to a time or an outage in the recording", footer=3, aliases="seek"),
        KeyAction("previous_frame", ("comma",), "previous frame", "Pause the recording, and go back one frame"),
        KeyAction("next_frame", ("full_stop",), "next frame", "Pause the recording, and go forward one frame"),
    )

    @property
    def _is_replaying(self) -> bool:
        context = self.presenter.context
        return context is not None and isinstance(context.source, Recording)

    @property
    def _recording(self) -> Recording:
        return cast(Recording, self.presenter.require_context().source)

    def is_available(self, action: str) -> bool:
        return self._is_replaying and len(self._recording.times) > 1

    def header_badge(self) -> Line:
        """Return a bright badge with the recorded time, so that nobody takes a replay for the live cluster."""
        if not self._is_replaying:
            return []
        recording = self._recording
        symbol = "▶" if recording.playing else "‖"
        text = f" replay {symbol} {recording.now():%m-%d %H:%M:%S}Z "
        if len(recording.times) > 1:
            text += f"{recording.frame + 1}/{len(recording.times)} "
        return [(text, "reclaim inverse")]

    def action_pause(self) -> None:
        """Play or pause. Playing from the end starts again at the beginning."""
        recording = self._recording
        if not recording.playing and recording.now() == recording.times[-1]:
            recording.seek(recording.times[0])
        recording.playing = not recording.playing

    def action_go_to(self) -> PickerRequest:
        recording = self._recording

        def choice(moment: datetime, description: str = "") -> PickerChoice:
            return PickerChoice(f"{moment:%H:%M:%S}", description, partial(_pause_at, recording, moment))

        def typed_time(text: str) -> PickerChoice | None:
            try:
                moment = recording.time_of(text)
            except UllageError:
                return None  # The user is still typing it.
            return choice(moment.replace(microsecond=999_999))  # So that a frame within that second is included.

        choices = [choice(moment, description) for moment, description in recording.notable_times()]
        return PickerRequest("Go to a time, in UTC", choices, typed_time)

    def action_next_frame(self) -> None:
        self._step(1)

    def action_previous_frame(self) -> None:
        self._step(-1)

    def action_forward(self) -> None:
        self._jump(_JUMP_SHARE)

    def action_rewind(self) -> None:
        self._jump(-_JUMP_SHARE)

    def _step(self, frames: int) -> None:
        recording = self._recording
        frame = max(0, min(recording.frame + frames, len(recording.times) - 1))
        _pause_at(recording, recording.times[frame])

    def _jump(self, share: float) -> None:
        recording = self._recording
        length = recording.times[-1] - recording.times[0]
        recording.seek(recording.now() + length * share)


def _pause_at(recording: Recording, moment: datetime) -> None:
    recording.playing = False
    recording.seek(moment)
