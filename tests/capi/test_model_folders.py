"""Faults that GenAI's users have met in loading a model, and in letting it go."""

import json
import re
from pathlib import Path

import onnxruntime_genai as og
import pytest

from support.fixtures import genai_folder, hub_checkpoint, linked_copy, tiny_checkpoint


def with_model_keys(destination, **keys):
    """A tiny GenAI folder, with changes to the `model` section of its config."""
    file = linked_copy(genai_folder(tiny_checkpoint(), "fp32"), destination) / "genai_config.json"
    config = json.loads(file.read_text())
    config["model"].update(keys)
    file.unlink()
    file.write_text(json.dumps(config))
    return str(destination)


def generate(model, length=8):
    params = og.GeneratorParams(model)
    params.set_search_options(min_length=length, max_length=length)
    generator = og.Generator(model, params)
    generator.append_tokens([5, 6, 7])
    while not generator.is_done():
        generator.generate_next_token()
    return generator.get_sequence(0).tolist()


@pytest.fixture
def log():
    lines = []
    og.set_log_callback(lines.append)
    og.set_log_options(enabled=True)
    yield lines
    og.set_log_options(enabled=False)
    og.set_log_callback(None)


def test_a_list_of_pad_ids_loads_as_its_first(tmp_path):
    model = og.Model(with_model_keys(tmp_path, pad_token_id=[9, 2]))
    assert og.Tokenizer(model).encode_batch(["a b", "a"]).as_numpy()[1, 1] == 9
    assert len(generate(model)) == 8


def test_an_unknown_key_loads_with_a_warning(tmp_path, log):
    plain = generate(og.Model(with_model_keys(tmp_path / "plain")))
    assert log == []
    assert generate(og.Model(with_model_keys(tmp_path / "newer", mood={"calm": True}))) == plain
    (line,) = log
    assert re.search("warning.*genai_config.json.*model.mood", line)


def test_an_unknown_model_type_is_named(tmp_path):
    with pytest.raises(RuntimeError, match=r'genai_config\.json.*"vicuna".*unknown model type'):
        og.Model(with_model_keys(tmp_path, type="vicuna"))


def resident_megabytes():
    return int(re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


@pytest.mark.unsanitized("a sanitizer holds freed memory back")
def test_destroying_a_model_gives_its_memory_back():
    folder = str(genai_folder(hub_checkpoint(), "int4"))
    before = resident_megabytes()
    # Repeated, because an allocator may keep what it has once seen freed.
    for _ in range(3):
        model = og.Model(folder)
        generate(model)
        assert resident_megabytes() - before > 64  # 135M weights of 4 bits
        del model
        assert resident_megabytes() - before < 8
