"""More talkers than a stream has columns, through each live interface; and the residual."""

import json
import logging

import numpy as np
import pytest
import soundfile

import rtstf
from rtstf.live.blocks import Known, LiveBlock, StreamInfo, Stretch, Timing
from rtstf.live.outputs.recorder import Recorder
from rtstf.live.status import Status
from rtstf.settings import resolve
from tests.conftest import room_scene, run_rtstf
from tests.files.helpers import load, names_in
from tests.live.conftest import RATE, as_standard_input, noise, wav_bytes
from tools.rigs.daemon import wait_for

TURN_S = 2.5


@pytest.fixture(scope="module")
def five(tmp_path_factory):
    """Five people who speak in turn, and their recording."""
    turns = tuple(((TURN_S * k + 0.2, TURN_S * (k + 1)),) for k in range(5))
    scene = room_scene(turns, seconds=13, rt60=0.2, azimuths=(0, 144, 288, 72, 216))
    (path := tmp_path_factory.mktemp("five") / "five.wav").write_bytes(wav_bytes(scene.mix))
    return scene, path


def listened(path, **options):
    with path.open("rb") as file, as_standard_input(file), rtstf.listen("-", **options) as listener:
        return list(listener)


def parts_of(take):
    """Return the reports, and the sources of all the parts, end to end."""
    reports = [json.loads(path.read_text()) for path in sorted(take.glob("report*.json"))]
    sources = np.zeros((sum(report["frames"] for report in reports), len(reports[-1]["sources"])), "f4")
    for report in reports:
        for column, source in enumerate(report["sources"]):
            sources[report["start_frame"] :][: report["frames"], column] = load(take / source["file"])[:, 0]
    return reports, sources


@pytest.mark.parametrize("rotate", [None, 0.9])
def test_a_recording_grows_past_the_stream_and_equals_a_causal_run(five, tmp_path, rotate):
    scene, path = five
    blocks = listened(path, record=tmp_path, rotate=rotate, residual=True)
    (take,) = tmp_path.iterdir()
    reports, sources = parts_of(take)
    causal = rtstf.separate(scene.mix, RATE, causal=True, residual=True)
    assert {block.audio.shape[1] for block in blocks} == {4 + 1} and sources.shape[1] >= 5
    np.testing.assert_allclose(sources, causal.audio, atol=1e-6)
    assert [talker.talker for talker in blocks[-1].talkers] == list(range(1, sources.shape[1] + 1))
    assert sorted(talker.source for talker in blocks[-1].talkers if talker.source) == [1, 2, 3, 4]
    for column, segments in enumerate(causal.segments):
        spoken = sum(end - start for r in reports for s in r["sources"][column:][:1] for start, end in s["segments"])
        assert spoken == pytest.approx(sum(end - start for start, end in segments), abs=0.3)
    for report in reports:
        rest, span = load(take / report["residual"]["file"]), slice(report["start_frame"], None)
        heard = scene.mix[span][: len(rest), np.array(report["residual"]["channels"]) - 1]
        np.testing.assert_allclose(sources[span][: len(rest)].sum(1) + rest.sum(1), heard.sum(1), atol=1e-5)
        assert not report["warnings"] and not (take / report["residual"]["file"]).stat().st_mode & 0o077
    if not rotate:
        np.testing.assert_allclose(rest, causal.residual, atol=1e-6)


def test_each_talker_has_their_own_utterances(five):
    scene, path = five
    with path.open("rb") as file, as_standard_input(file):
        heard = list(rtstf.utterances("-"))
    whole = rtstf.separate(scene.mix, RATE, causal=True).audio
    assert {turn.talker for turn in heard} >= {1, 2, 3, 4, 5}
    for turn in heard:
        assert turn.source == turn.talker
        np.testing.assert_allclose(turn.audio, whole[round(turn.start * RATE) :, turn.talker - 1][: len(turn.audio)])


def test_a_cap_that_makes_people_share_warns_everywhere(five, tmp_path, caplog):
    scene, path = five
    logging.getLogger("rtstf").addHandler(caplog.handler)
    for run in (
        lambda: rtstf.Separator(RATE, 4, max_sources=2).process(scene.mix),
        lambda: rtstf.separate(scene.mix, RATE, 2, causal=True),
        lambda: listened(path, sources=2),
    ):
        caplog.clear()
        run()
        assert "share one" in caplog.text
    logging.getLogger("rtstf").removeHandler(caplog.handler)
    with path.open("rb") as file:
        log = run_rtstf("live", "--input", "-", "--max-sources", 2, "--record", tmp_path / "takes", stdin=file).stderr
    assert "output_shared" in log and "talker=3: there are more talkers" in log
    assert "share one" in run_rtstf("separate", path, "-o", tmp_path, "--max-sources", 2, "--quiet").stderr
    for report in tmp_path / "five/report.json", next(tmp_path.glob("takes/*/report.json")):
        assert "share one" in json.loads(report.read_text())["warnings"][0]


def test_a_streams_residual_completes_the_microphone(two_talkers):
    mix = two_talkers.mix[: 4 * RATE]
    options = "--input", "-", "--output", "-", "--format", "f32le", "-n", 2, "--residual"
    piped = np.frombuffer(run_rtstf("live", *options, input=wav_bytes(mix), text=False).stdout, "f4").reshape(-1, 3)
    separator = rtstf.Separator(RATE, 4, 2, residual=True)
    voices = np.r_[separator.process(mix), separator.flush()][separator.latency :]
    np.testing.assert_array_equal(piped, voices)
    heard = mix[:, sorted({talker.channel - 1 for talker in separator.talkers})]
    np.testing.assert_allclose(voices.sum(axis=1)[-RATE:], heard.sum(axis=1)[-RATE:], atol=1e-3)
    assert rtstf.Separator(RATE, 4, 2, separate={"residual": True}).columns == 2


def test_the_residual_is_a_virtual_microphone(pulse, live):
    with live("-n", 1, "--residual", "--virtual-mics", env=pulse.env):
        wait_for(lambda: "rtstf_residual" in pulse.sources(), "the residual")


def test_the_input_does_not_wait_for_the_talkers_and_the_files_end_at_one_length(tmp_path):
    raw, voices, status = noise(3), noise(1, 2), Status()
    timing = {"latency": 0, "timing": Timing(0, 0), "can_wait": lambda: False}
    stream = StreamInfo(device="", rate=RATE, channels=4, sources=4, residual=False, **timing)
    recorder = Recorder(stream, tmp_path, resolve(), status)
    recorder.write(LiveBlock(raw, raw, 0, RATE, (), Known((), {}, 0), settled=Stretch(0, voices)))
    wait_for(lambda: (recorder.folder / "source_2.wav").exists(), "the sources")
    assert soundfile.info(recorder.folder / "input.wav").frames == len(raw)
    recorder.close()
    np.testing.assert_array_equal(load(recorder.folder / "source_2.wav")[:, 0], np.pad(voices[:, 1], (0, 2 * RATE)))
    assert "silent for 2.00 s" in json.loads((recorder.folder / "report.json").read_text())["warnings"][0]


def test_a_report_as_a_preset_starts_no_output(tmp_path):
    outputs = {"record": "takes", "rotate": 1, "events": "events", "serve": "./a", "serve_events": "./b", "output": "-"}
    settings = resolve(sources=2, save_profile="room.json", live=outputs | {"input": "-", "virtual_mics": True})
    (tmp_path / "report.json").write_text(json.dumps({"settings": settings.as_preset()}))
    assert resolve(tmp_path / "report.json") == resolve(sources=2, live={"input": "-"})
    done = run_rtstf("live", "--preset", "report.json", input=wav_bytes(noise(1)), text=False, cwd=tmp_path)
    assert (done.stdout, names_in(tmp_path)) == (b"", ["report.json"])
