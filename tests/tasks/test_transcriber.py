"""Transcription through the Python package: against transformers, and on scripted models."""

import os
import signal
import threading

import numpy as np
import pytest

import tokenmill
from support.fixtures import tiny_checkpoint
from support.paths import ROOT
from support.python_process import python
from support.recordings import GERMAN, noise, saved, scripted_whisper, talk
from support.speech import speech_file
from support.whisper import trained_whisper
from support.workshop import in_workshop


def german():
    return speech_file(GERMAN, voice="de")


def exact(folder):
    config = tokenmill.Config(folder)
    options = '{"tokenmill.weights": "original", "tokenmill.kv": "fp32"}'
    config.overlay(f'{{"model": {{"decoder": {{"session_options": {options}}}}}}}')
    return tokenmill.Transcriber(config)


@pytest.fixture(scope="module")
def whisper():
    return exact(trained_whisper())


@pytest.fixture(scope="module")
def quick():
    return tokenmill.Transcriber(trained_whisper())


def segments(transcription):
    return [(segment.start, segment.end, segment.text) for segment in transcription]


def reference(file, **options):
    return in_workshop("long_form.segments", trained_whisper(), file, options)


def test_a_long_talk_is_as_in_transformers(whisper):
    transcription = whisper.transcribe(talk())
    assert (transcription.language, transcription.position) == (None, 0)
    ours, theirs = segments(transcription), reference(talk())
    assert [text for *_, text in ours] == [text for *_, text in theirs]
    # It takes the features of the whole recording at once, which shifts a time now and then.
    assert (
        np.abs([np.subtract(a[:2], b[:2]) for a, b in zip(ours, theirs, strict=True)]).max() < 0.1
    )
    assert ours[-1][1] > 45
    assert transcription.language == "en"
    assert transcription.position == transcription.duration == pytest.approx(52.5, abs=0.5)


def test_a_prompt_and_translation_are_as_in_transformers(whisper):
    transcription = whisper.transcribe(german(), prompt=" hello, all\n", translate=True)
    assert segments(transcription) == reference(german(), prompt="hello, all", task="translate")
    assert transcription.language == "de"


@pytest.fixture
def scripted(tmp_path):
    def transcribe(script, seconds, model="de", **options):
        transcriber = tokenmill.Transcriber(scripted_whisper(tmp_path / "model", script, model))
        return transcriber.transcribe(saved(tmp_path / "a.wav", noise(seconds)), **options)

    return transcribe


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize(
    ("script", "seconds", "expected"),
    [
        # A lone timestamp at the end says that the rest of the window is empty.
        ([0, " a", 2, 3, " b", 9], 35, [(0, 2), (3, 9), (30, 32), (33, 35)]),
        # An unfinished segment is heard again.
        ([0, " a", 20, 21, " cut"], 45, [(0, 20), (20, 40), (40, 45)]),
        ([0.5, " a"], 31, [(0.5, 30), (30.5, 31)]),
        ([0, " ", 2], 5, []),
        ([0], 5, []),
        # After one short advance, a window gains at least a second.
        ([0, " a", 0.02, 0.02], 2, [(0, 0.02), (0.02, 0.04), (1.02, 1.04)]),
    ],
)
def test_windows_advance_by_their_timestamps(scripted, script, seconds, expected, beams):
    assert [(s.start, s.end) for s in scripted(script, seconds, beams=beams)] == expected


def test_timestamps_never_go_back(scripted):
    times = [t for s in scripted([9, " a", 8, 7, " b", 7], 20) for t in (s.start, s.end)]
    assert times == sorted(times)
    assert times[0] <= 1


@pytest.mark.parametrize("beams", [1, 2])
def test_a_loop_keeps_its_first_round(scripted, beams):
    assert scripted([0, " So", *[" on", " and"] * 250], 5, beams=beams).read() == "So on and"


def test_repeated_speech_is_no_loop(scripted):
    assert scripted([0, *[" no", ","] * 70, 4], 5).read() == " ".join(["no,"] * 70)


def test_languages(scripted):
    for options, code in [({}, "de"), ({"language": "en"}, "en"), ({"model": ""}, "en")]:
        transcription = scripted([0, " a", 1], 2, **options)
        assert (segments(transcription), transcription.language) == ([(0, 1, " a")], code)
    with pytest.raises(RuntimeError, match=r'no language "de"; it has: en$'):
        scripted([], 1, model="", language="de")
    with pytest.raises(RuntimeError, match="only English"):
        scripted([], 1, model="", translate=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"language": "German"}, 'no language "German"; it has: de en'),
        ({"beams": 0}, '"beams" is 0, and should be an integer from 1 to 32'),
        ({"prompt": 3}, '"prompt" is 3, and should be text'),
    ],
)
def test_a_bad_option_is_named(scripted, options, message):
    with pytest.raises(RuntimeError, match=message):
        scripted([], 1, **options)


def test_a_file_that_is_cut_off_fails_after_what_it_has(tmp_path):
    transcriber = tokenmill.Transcriber(scripted_whisper(tmp_path, [0, " a", 1]))
    whole = saved(tmp_path / "a.flac", noise(50)).read_bytes()
    transcription = transcriber.transcribe(whole[: len(whole) * 9 // 10])
    assert next(transcription).text == " a"
    with pytest.raises(RuntimeError, match="cut off"):
        next(transcription)
    assert list(transcription) == []


def test_a_text_model_is_refused():
    with pytest.raises(RuntimeError, match="llama, and transcribing takes a Whisper model"):
        tokenmill.Transcriber(tiny_checkpoint())


def test_cancelling_and_ctrl_c_stop_it_between_segments(tmp_path):
    transcriber = tokenmill.Transcriber(scripted_whisper(tmp_path, [0, " ", 0.02, 0.02]))
    file = saved(tmp_path / "a.wav", noise(600))

    def once_under_way(transcription, action):
        def wait():
            while transcription.position == 0:
                pass
            action()

        threading.Thread(target=wait, daemon=True).start()

    cancelled = transcriber.transcribe(file)
    once_under_way(cancelled, cancelled.cancel)
    assert cancelled.read() == ""
    interrupted = transcriber.transcribe(file)
    with pytest.raises(KeyboardInterrupt):
        once_under_way(interrupted, lambda: os.kill(os.getpid(), signal.SIGINT))
        interrupted.read()
    assert max(cancelled.position, interrupted.position) < 300


def test_the_example(tmp_path):
    model = scripted_whisper(tmp_path, [0, " Grüß", " 😀", 1.5])
    result = python(
        ROOT / "examples/python/transcribe.py", model, saved(tmp_path / "a.wav", noise(2))
    )
    assert result.stdout == "0 to 1.5: Grüß 😀\n"
