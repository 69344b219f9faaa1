"""The keys that make a recording, and those that move through one."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING

from tui.shell.background import run_in_background
from tui.shell.picker import PickerChoice, PickerRequest
from tui.shell.presenter import Presenter
from ullage.errors import UllageError, safe_message
from ullage.model.sync_status import SyncState
from ullage.model.wording import pluralize
from ullage.registry import all_inputs

if TYPE_CHECKING:
    from ullage.recording.recorder import Recorder
    from ullage.recording.replay import Recording
    from ullage.sources.source import Source

_SPANS = {"this moment": 0, "5 minutes": 5, "an hour": 60, "until stopped": 24 * 60}
_LEAPS = 10


class RecordingControls:
    def __init__(self, presenter: Presenter, tell: Callable[[str, str], None]) -> None:
        self._presenter, self._tell = presenter, tell
        self.recorder: Recorder | None = None
        self._made: list[Recorder] = []
        self._task: asyncio.Task[None] | None = None

    def action_record(self) -> PickerRequest | None:
        from ullage.recording.recorder import default_recording_path

        if self.recorder:
            self.recorder.stopped.set()
            return None
        scene = self._presenter.scene
        if scene is None or any(
            scene.snapshot.sync_status(source).state is SyncState.LOADING for source in all_inputs()
        ):
            raise UllageError("still loading; try again in a moment")
        where = f"to {default_recording_path(scene.source)}"
        spans = list(_SPANS.items())[: None if scene.source.moves else 1]
        start = partial(self._start, scene.source)
        return PickerRequest(
            "Record", [PickerChoice(name, where, partial(start, timedelta(minutes=long))) for name, long in spans]
        )

    def finish(self) -> list[str]:
        """Ends a recording at once. Says what became of each."""
        for recorder in self._made:
            recorder.close()
        return list(map(_outcome, self._made))

    def _start(self, source: Source, span: timedelta) -> None:
        from ullage.recording.recorder import Recorder, default_recording_path

        async def record(recorder: Recorder) -> None:
            try:
                await run_in_background(partial(recorder.run, span))
                told = _outcome(recorder), "accent"
            except Exception as error:
                told = f"Recording stopped: {safe_message(error)}", "bad"
            recorder.close()
            self.recorder = None
            self._tell(*told)

        self.recorder = Recorder(source, default_recording_path(source))
        self._made.append(self.recorder)
        self._task = asyncio.create_task(record(self.recorder))


def _outcome(recorder: Recorder) -> str:
    if not recorder.frames:
        return "The recording ended before its first frame, and was not kept"
    return f"Recorded {pluralize(recorder.frames, 'frame')} in {recorder.path}"


class ReplayControls:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording

    def action_pause(self) -> None:
        recording = self._recording
        if not recording.playing and recording.now() == recording.times[-1]:
            recording.seek(recording.times[0])
        recording.playing = not recording.playing

    def action_go_to(self) -> PickerRequest:
        def choice(at: datetime, what: str = "") -> PickerChoice:
            return PickerChoice(f"{at:%H:%M:%S}", what, partial(self._stand, at))

        def typed(text: str) -> PickerChoice | None:
            with suppress(UllageError):
                return choice(self._recording.time_of(text).replace(microsecond=999_999))
            return None

        return PickerRequest("Go to a time, in UTC", [choice(*turn) for turn in self._recording.turns()], typed)

    def _stand(self, at: datetime) -> None:
        self._recording.playing = False
        self._recording.seek(at)

    def action_next_frame(self, step: int = 1) -> None:
        recording = self._recording
        self._stand(recording.times[max(0, min(recording.frame + step, len(recording.times) - 1))])

    def action_previous_frame(self) -> None:
        self.action_next_frame(-1)

    def action_forward(self, leaps: int = 1) -> None:
        times = self._recording.times
        self._recording.seek(self._recording.now() + (times[-1] - times[0]) * leaps / _LEAPS)

    def action_rewind(self) -> None:
        self.action_forward(-1)
