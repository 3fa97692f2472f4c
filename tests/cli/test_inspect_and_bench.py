import json
import os
import re
import statistics

import pytest

from support import fixtures
from support.command import error_of, output_of


@pytest.fixture(scope="module")
def tiny():
    return fixtures.tiny_checkpoint()


def inspect(*arguments):
    return json.loads(output_of("inspect", *arguments, "--json"))


def test_inspect_follows_the_options(tiny):
    default, chosen = inspect(tiny), inspect(tiny, "--weights", "int4", "--threads", 1)
    assert default["backend"] == "cpu"
    assert "int8" in default["weights"][0] and "int4" in chosen["weights"][0]
    assert chosen["memory"]["weights_bytes"] < default["memory"]["weights_bytes"]
    assert chosen["threads"] == 1
    assert inspect(tiny, "--threads", 256)["threads"] == min(256, len(os.sched_getaffinity(0)))


def test_inspect_prints_a_table(tiny, monkeypatch):
    monkeypatch.setenv("TOKENMILL_KV", "fp16")  # the default depends on the processor
    rows = dict(re.split(r"  +", line) for line in output_of("inspect", tiny).splitlines())
    expected = {"Backend": "cpu", "Layers": "2", "KV heads": "2", "Vocabulary": "49152"}
    assert expected.items() <= rows.items()
    # Two layers, each with a key and a value for two heads of 32 in fp16.
    assert rows["Memory per token"] == f"{2 * 2 * 2 * 32 * 2} B"


def test_inspect_counts_int8_kv_with_its_scales(tiny, monkeypatch):
    monkeypatch.setenv("TOKENMILL_KV", "int8")
    report = inspect(tiny)
    assert (report["kv"], report["memory"]["kv_bytes_per_token"]) == ("int8", 2 * 2 * 2 * (32 + 4))


def test_inspect_says_why_no_backend_takes_a_model(tiny, tmp_path):
    config = fixtures.linked_copy(tiny, tmp_path) / "config.json"
    changed = json.loads(config.read_text()) | {"hidden_act": "unheard_of"}
    config.unlink()
    config.write_text(json.dumps(changed))
    assert inspect(tmp_path)["backend"] is None
    assert re.search(r"Backend +none\nReason +.*unheard_of", output_of("inspect", tmp_path))
    assert "unheard_of" in error_of("run", "-m", tmp_path, "Hi")


def test_a_genai_folder_keeps_its_own_weights(tiny):
    folder = fixtures.genai_folder(tiny, "fp32")
    assert inspect(folder)["format"] == "genai"
    assert "weights" in error_of("run", "-m", folder, "--weights", "int8", "Hi")


def test_bench_reports_the_median_of_its_runs(tiny):
    sizes = ["--prompt-tokens", 9, "--new-tokens", 2]
    result = json.loads(output_of("bench", tiny, *sizes, "--repeats", 4, "--json"))
    assert (result["prompt_tokens"], result["new_tokens"]) == (9, 2)
    for phase, rates in result["runs"].items():
        assert len(rates) == 4 and min(rates) > 0
        assert result[f"{phase}_tokens_per_second"] == statistics.median(rates)
    table = output_of("bench", "-m", tiny, *sizes)
    assert re.search(r"prefill +9 tokens +[\d.]+ tokens/s\ndecode +2 tokens +[\d.]+", table)


def test_bench_refuses_more_than_the_context(tiny):
    error = error_of("bench", tiny, "--prompt-tokens", 1000)
    assert "1049" in error and "1024" in error


def test_usage():
    assert re.fullmatch(r"tokenmill \d+\.\d+\.\d+\n", output_of("--version"))
    assert "SmolLM2-360M-Instruct" in output_of("run", "--help")
    assert "inspect" in error_of()
    assert "walk" in error_of("walk")
