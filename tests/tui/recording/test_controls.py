"""The console's keys for making a recording and for replaying one."""

from tests.recording.cases import three_frames
from tests.tui.driving import console
from tui.shell.target import fixed_target
from ullage.demo.cluster import Demo
from ullage.recording.replay import Recording


async def test_a_recording_plays_pauses_and_seeks(tmp_path):
    path = tmp_path / "r.gz"
    three_frames(path).recorder.close()
    async with console(fixed_target(Recording(path)), (100, 24)) as operator:
        await operator.sees("replay ▶ 01-15 12:00:0[1-9]Z")
        await operator.type(",,")
        await operator.sees("replay ‖ 01-15 12:00:00Z 1/3 .*(?s:.*)a/big")
        await operator.type(".")
        await operator.sees(r"12:00:10Z 2/3(?s:(?!.*a/big))")
        await operator.type(">>>>>>")
        await operator.sees("12:00:20Z 3/3 .*stale")
        await operator.type("@12:00:05\n")
        await operator.sees("12:00:05Z 1/3")
        await operator.type("@")
        await operator.sees("12:00:20 +pods stale: can't reach")
        await operator.type("12:00:20\n<")
        await operator.sees("12:00:18Z 2/3 .*api ● ok")
        await operator.type("p")
        await operator.sees("replay ‖ 01-15 12:00:20Z")


async def test_one_key_starts_a_recording_and_stops_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with console(fixed_target(Demo())) as operator:
        assert "play/pause" not in operator.screen
        await operator.type("Runtil\n")
        await operator.sees("● rec 1")
        await operator.type("R")
        await operator.sees(r"Recorded \d frames in ullage-demo-")
    (file,) = tmp_path.glob("ullage-demo-*.jsonl.gz")
    assert len(Recording(file).load().nodes) == 62
