"""Sound files as people have them, against soundfile and arithmetic, and bad ones."""

import io
import struct

import numpy as np
import pytest
import soundfile

import tokenmill
from support.images import encoded, scene
from support.media_probe import samples, stream
from support.paths import ROOT
from support.python_process import printed_by

KINDS = {
    "WAV": ("WAV", "PCM_16"),
    "WAV of 8 bits": ("WAV", "PCM_U8"),
    "WAV of 24 bits": ("WAVEX", "PCM_24"),
    "WAV of floats": ("WAV", "FLOAT"),
    "WAV of a telephone": ("WAV", "ULAW"),
    "WAV with long sizes": ("RF64", "PCM_16"),
    "FLAC": ("FLAC", "PCM_24"),
    "MP3": ("MP3", "MPEG_LAYER_III"),
    "Ogg": ("OGG", "VORBIS"),
    "Ogg of Opus": ("OGG", "OPUS"),
}
ID3_TAG = b"ID3\3\0\0\0\0\1\0" + bytes(128)


@pytest.fixture(autouse=True)
def nothing_is_printed(capfd):
    yield
    assert capfd.readouterr() == ("", "")


@pytest.fixture
def saved(tmp_path):
    def save(file):
        # No format has this extension.
        (path := tmp_path / "dictée 音.txt").write_bytes(file)
        return path

    return save


def tones(rate, channels=1, seconds=1, hertz=(440, 1250, 3100, 700, 90, 2000)):
    """A tone in each channel."""
    time = np.arange(round(rate * seconds))[:, None] / rate
    return 0.5 * np.sin(2 * np.pi * time * hertz[:channels])


def recorded(kind="WAV", rate=16000, channels=1, sound=None):
    format, subtype = KINDS[kind]
    file = io.BytesIO()
    sound = tones(rate, channels) if sound is None else sound
    soundfile.write(file, sound, rate, subtype, format=format)
    return file.getvalue()


def expected(file):
    return soundfile.read(io.BytesIO(file), dtype="float32", always_2d=True)[0].mean(1)


def wav(data, format=1, size=None, rate=16000, chunks=b""):
    size = len(data) if size is None else size
    header = b"fmt " + struct.pack("<IHHIIHH", 16, format, 1, rate, 2 * rate, 2, 16) + chunks
    total = min(size + len(header) + 12, 2**32 - 1)
    return (
        struct.pack(f"<4sI4s{len(header)}s4sI", b"RIFF", total, b"WAVE", header, b"data", size)
        + data
    )


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("kind", KINDS)
def test_a_file_has_soundfiles_samples(saved, kind, channels):
    file = recorded(kind, 48000, channels)
    # Builds of Opus differ in their arithmetic.
    tolerance = 1e-3 if "Opus" in kind else 1e-6
    np.testing.assert_allclose(samples(saved(file), 48000), expected(file), atol=tolerance)
    assert stream(saved(file), 16000, len) == 16000


@pytest.mark.parametrize("channels", [1, 2, 6])
@pytest.mark.parametrize("rate", [8000, 11025, 16000, 22050, 44100, 48000, 96000])
def test_any_rate_gives_the_same_tones(saved, rate, channels):
    ours = samples(saved(recorded("FLAC", rate, channels)))
    assert len(ours) == 16000
    np.testing.assert_allclose(ours[500:-500], tones(16000, channels).mean(1)[500:-500], atol=5e-4)


def test_a_tone_above_the_new_rates_range_does_not_fold_into_it(saved):
    file = recorded("WAV of floats", 44100, sound=tones(44100, hertz=[8300]))
    assert abs(samples(saved(file))[500:-500]).max() < 1e-5


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_the_size_of_a_piece_does_not_matter(saved, rate):
    path = saved(recorded("MP3", rate, 2))
    assert np.array_equal(samples(path, piece=7), samples(path, piece=10**5))


@pytest.mark.parametrize("count", [0, 1, 3])
def test_the_shortest_files(saved, count):
    assert len(samples(saved(wav(bytes(2 * count), rate=8000)))) == 2 * count


@pytest.mark.parametrize("size", [0, 0x7FFF_F000, 0x7FFF_FFFF, 0xFFFF_FFFF])
def test_a_wav_whose_size_was_never_filled_in(saved, size):
    values = np.arange(-500, 500, dtype="<i2")
    file = wav(values.tobytes(), size=size, chunks=b"LIST\3\0\0\0odd\0")
    assert np.array_equal(samples(saved(file)), values / 32768)


@pytest.mark.parametrize("kind", ["MP3", "FLAC"])
def test_tags_before_and_after_are_skipped(saved, kind):
    file = recorded(kind)
    clean = samples(saved(file))
    assert np.array_equal(samples(saved(ID3_TAG * 2 + file + b"TAG" + bytes(125))), clean)


def test_mp3_in_other_wrappings(saved):
    file = recorded("MP3")
    clean = samples(saved(file))
    for wrapped in wav(file, format=0x55), ID3_TAG + bytes(300) + file:
        assert np.array_equal(samples(saved(wrapped)), clean)


def test_an_mp3_without_a_length_is_read_to_its_end(saved):
    # Its first frames are its largest, so a guess from them falls short.
    sound = np.concatenate([np.random.default_rng(0).uniform(-0.5, 0.5, 8000), np.zeros(80000)])
    file = recorded("MP3", sound=sound)
    assert b"Xing" in file
    assert len(sound) <= len(samples(saved(file.replace(b"Xing", bytes(4))))) < len(sound) + 3000


@pytest.mark.parametrize("second_rate", [16000, 44100])
def test_mp3_files_that_were_joined_are_read_whole(saved, second_rate):
    file = recorded("MP3") + ID3_TAG + recorded("MP3", second_rate, 2)
    assert 32000 <= len(samples(saved(file))) < 36000


def test_ogg_files_that_were_joined_are_refused(saved):
    with pytest.raises(RuntimeError, match="several joined together"):
        samples(saved(recorded("Ogg") * 2))


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_that_is_cut_off_is_refused(saved, kind):
    file = recorded(kind)
    for size in 14, 30, len(file) // 2 + 1, len(file) * 9 // 10, len(file) - 3:
        with pytest.raises(RuntimeError, match=f"音.txt: the {kind.split()[0]} file is cut off"):
            samples(saved(file[:size]))


@pytest.mark.parametrize("kind", KINDS)
def test_a_damaged_file_gives_samples_or_an_error(saved, kind):
    file, random = recorded(kind, 8000), np.random.default_rng(0)
    for trial in range(30):
        damaged = np.frombuffer(file, np.uint8).copy()
        damaged[random.integers(0, 100 if trial % 2 else len(file), 3)] = random.integers(0, 256, 3)
        try:
            assert np.isfinite(samples(saved(damaged.tobytes()), 8000)).all()
        except RuntimeError as error:
            assert str(error).startswith("cannot decode")


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (b"", "it is empty"),
        ("Hello".encode("utf-16"), "its format is unknown, and must be WAV, FLAC, MP3 or Ogg"),
        (b"\0\0\0\x20ftypM4A ", "its format is MP4 or M4A"),
        (encoded(scene()), "its format is PNG"),
        (ID3_TAG[:50], "the MP3 file is cut off"),
        (wav(bytes(100), rate=1), "a rate of 1 Hz is not between 1000 and 768000"),
        (wav(bytes(100), format=0x161), "the WAV file is .* of a rare kind"),
    ],
    ids=range(7),
)
def test_a_bad_header_is_refused_on_loading(saved, file, message):
    with pytest.raises(RuntimeError, match=f"cannot decode audio 2 of 2: {message}"):
        tokenmill.Audios.open_bytes(recorded(), file)
    with pytest.raises(RuntimeError, match=f"音.txt: {message}"):
        tokenmill.Audios.open(saved(file))


def test_a_sample_that_is_not_a_number_is_refused(saved):
    with pytest.raises(RuntimeError, match="sample 2 is not finite"):
        samples(saved(recorded("WAV of floats", sound=np.array([0, 0, np.nan]))))


@pytest.mark.unsanitized("a sanitizer holds freed memory back")
def test_an_hour_takes_the_memory_of_a_minute(tmp_path):
    for minutes in 1, 60:
        size = minutes * 60 * 8000 * 2
        with (tmp_path / f"{minutes}.wav").open("wb") as file:
            file.truncate(file.write(wav(b"", size=size, rate=8000)) + size)
    script = """
        import re, sys
        from support.media_probe import stream
        for name in "1.wav", "60.wav":
            counts = []
            stream(f"{sys.argv[1]}/{name}", 16000, lambda piece: counts.append(len(piece)), 10**5)
            print(sum(counts), re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
    """
    printed = printed_by(script, tmp_path, PYTHONPATH=ROOT / "tests")
    minute, peak_kb, hour, later_peak_kb = map(int, printed.split())
    assert (minute, hour) == (960_000, 57_600_000)
    assert later_peak_kb - peak_kb < 1000


def test_without_the_plugin_the_error_says_what_to_do(tmp_path):
    script = """
        import tokenmill
        for files in tokenmill.Images, tokenmill.Audios:
            try:
                files.open_bytes(b"RIFF")
            except RuntimeError as error:
                print(error)
    """
    first, second = printed_by(script, TOKENMILL_MEDIA_LIB=tmp_path / "absent.so").splitlines()
    assert first == second
    assert first.startswith("images and audio need the media plug-in") and "absent.so" in first
