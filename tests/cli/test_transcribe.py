import html
import json
import os
import pty
import signal

import numpy as np
import pytest

from support.command import error_of, output_of, read_until, started, tokenmill
from support.fixtures import tiny_checkpoint
from support.recordings import RATE, noise, saved, scripted_whisper

AWKWARD = ' <i>"A" & \\B --> {c}\n\n\x1b東京'


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    script = [0, " Hallo.", 0.58, 1, AWKWARD, 2.5]
    return scripted_whisper(tmp_path_factory.mktemp("whisper"), script)


@pytest.fixture
def file(tmp_path):
    return saved(tmp_path / "größe.wav", noise(3))


def test_text_has_a_line_for_each_segment(model, file):
    result = tokenmill("transcribe", "-m", model, file)
    assert result.stdout == 'Hallo.\n<i>"A" & \\B --> {c}   東京\n'
    assert result.stderr.startswith("[language: de; 3.0 s of audio in ")


def test_srt_after_an_hour_of_silence(model, tmp_path):
    file = tmp_path / "hour.flac"
    saved(file, np.zeros(3660 * RATE, np.float32), noise(3))
    assert output_of("transcribe", "-m", model, file, "--format", "srt") == (
        "1\n01:01:00,000 --> 01:01:00,580\nHallo.\n\n"
        '2\n01:01:01,000 --> 01:01:02,500\n<\u2060i>"A" & \\B --\u2060> {\u2060c}   東京\n\n'
    )


def test_vtt(model, file):
    escaped = html.escape('<i>"A" & \\B --> {c}   東京', quote=False)
    assert output_of("transcribe", "-m", model, file, "--format", "vtt") == (
        "WEBVTT\n\n00:00:00.000 --> 00:00:00.580\nHallo.\n\n"
        f"00:00:01.000 --> 00:00:02.500\n{escaped}\n\n"
    )


def test_json(model, file):
    assert json.loads(output_of("transcribe", "-m", model, file, "--json", "--language", "en")) == {
        "segments": [
            {"start": 0, "end": 0.58, "text": " Hallo."},
            {"start": 1, "end": 2.5, "text": AWKWARD},
        ],
        "language": "en",
        "duration": 3,
        "text": "Hallo." + AWKWARD,
    }


def test_silence_gives_empty_documents(model, tmp_path):
    command = ["transcribe", "-m", model, saved(tmp_path / "a.wav", noise(1, 0)), "--format"]
    assert "[no speech; 1.0 s" in tokenmill(*command, "text").stderr
    assert [output_of(*command, name) for name in ("text", "srt", "vtt")] == ["", "", "WEBVTT\n\n"]
    empty = {"segments": [], "language": None, "duration": 1, "text": ""}
    assert json.loads(output_of(*command, "json")) == empty


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(lambda _: b"", "empty"), (lambda _: b"Dear all", "WAV"), (lambda b: b[:9999], "cut off")],
)
def test_a_bad_file_is_named(model, file, spoil, cause):
    file.write_bytes(spoil(file.read_bytes()))
    message = error_of("transcribe", "-m", model, file, "--json")
    assert str(file) in message
    assert cause in message


def test_other_mistakes_are_named(model, file):
    assert "no file absent.wav" in error_of("transcribe", "absent.wav")
    assert "openai/whisper-" in error_of("transcribe", file)  # which is not in the cache
    assert "takes a Whisper model" in error_of("transcribe", "-m", tiny_checkpoint(), file)
    assert 'no language "xx"' in error_of("transcribe", "-m", model, file, "--language", "xx")
    assert "docx" in error_of("transcribe", "-m", model, file, "--format", "docx")
    assert "tokenmill transcribe" in error_of("run", "-m", model, "Hi")
    assert "tokenmill transcribe" in error_of("chat", model)


def test_a_terminal_sees_progress_without_speech_until_ctrl_c(tmp_path):
    model = scripted_whisper(tmp_path, [0, " ", 0.02, 0.02])
    screen, terminal = pty.openpty()
    file = saved(tmp_path / "a.wav", noise(600))
    with started("transcribe", "-m", model, file, stderr=terminal) as process:
        while "00:00:00 of" in read_until(screen, b" of 00:10:00"):
            pass
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    os.close(screen)
    os.close(terminal)
