"""The arithmetic between the benchmark's rounds and what it publishes."""

from xml.etree import ElementTree

import pytest

from support.paths import ROOT


def rounds(prefill, decode):
    pairs = zip(prefill, decode, strict=True)
    return [{"prefill": first, "decode": second} for first, second in pairs]


@pytest.fixture
def row(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    from table import Row

    runs = {
        "Tokenmill": rounds([600, 400, 300], [120, 80, 60]),
        "GenAI": rounds([200, 100, 100], [40, 40, 40]),
        "OpenVINO": rounds([50, 50, 50], [10, 10, 10]),
        "llama.cpp, one way": rounds([300, 200, 100], [90, 10, 10]),
        "llama.cpp, another": rounds([100, 100, 100], [20, 20, 20]),
    }
    return Row("360M", 512, "A <processor> & more", 0, 0, runs)


def test_a_peer_is_credited_with_its_best_setting_in_each_phase(row):
    assert row.ours_over("llama.cpp", "prefill") == [2, 2, 3]
    assert row.ours_over("llama.cpp", "decode") == [6, 4, 3]


def test_bars_are_in_proportion_to_the_median_rates(row):
    from chart import chart

    picture = ElementTree.fromstring(chart([row]))
    lengths = [float(bar.get("width")) for bar in picture.findall("{*}rect")]
    shares = [length / max(lengths) for length in lengths]
    assert shares[0::2] == pytest.approx([1, 1 / 4, 1 / 2, 1 / 8])
    assert shares[1::2] == pytest.approx([1, 1 / 2, 1 / 4, 1 / 8])
    assert any(row.machine in label.text for label in picture.findall("{*}text"))
