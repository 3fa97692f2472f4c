"""A resumed generator goes on as the one that was saved does."""

import numpy as np
import pytest

import tokenmill
from support.families import family_checkpoint, reference_logits
from support.fixtures import linked_copy
from support.paths import BUILD
from support.peft_adapters import peft_adapter
from support.python_process import printed_by
from support.saved_files import read_state, write_state
from support.saving import CASES, SAMPLED, TEXT, Case, checkpoint, exported, generate, prompted
from support.scoring import relative_error

STEPS = 12


@pytest.fixture
def file(tmp_path):
    return tmp_path / "säved one.state"


@pytest.mark.parametrize("name", CASES)
def test_the_continuation_is_the_same_and_the_kv_is_kept(name, file, tmp_path):
    case = CASES[name]
    original = case.generator()
    original.save(file)
    resumed = case.resume(file)
    resumed.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == file.read_bytes()
    expected = generate(case.generator(), STEPS)
    assert generate(resumed, STEPS) == expected
    assert generate(original, STEPS) == expected
    if not original.is_done():
        # The padded batch's third row has ended, and so has no logits.
        logits = [generator.get_logits()[:2] for generator in (resumed, original)]
        np.testing.assert_allclose(*logits, rtol=0, atol=1e-5)


@pytest.mark.parametrize("name", CASES)
def test_another_release_rebuilds_the_kv(name, file):
    case = CASES[name]
    original = case.generator()
    original.save(file)
    state = read_state(file)
    state["model"]["arithmetic"] = list(b"of another day")
    write_state(file, state | {"kv": bytes(len(state["kv"]))})
    assert generate(case.resume(file), STEPS) == generate(original, STEPS)


@pytest.mark.parametrize("name", ["greedy", "a passed window", "ONNX Runtime", "recurrent state"])
def test_the_kv_comes_from_the_file_and_reaches_no_other_generator(name, file):
    case = CASES[name]
    original = case.generator()
    original.save(file)
    state = read_state(file)
    write_state(file, state | {"kv": bytes(len(state["kv"]))})
    model, _ = case.load()
    resumed, fresh = (
        tokenmill.Generator.resume(model, case.params(model), file),
        tokenmill.Generator(model, case.params(model)),
    )
    more = TEXT[:23]  # which fills a page, and so would offer all to the prefix cache
    for generator in original, resumed:
        generator.append_tokens(more)
    fresh.append_tokens(original.get_sequence(0))
    assert relative_error(resumed.get_logits(), original.get_logits()) > 0.01
    assert relative_error(fresh.get_logits(), original.get_logits()) < 1e-4


@pytest.mark.parametrize("kv", ["auto", "fp16", "fp32", "int8"])
def test_pages_that_held_a_files_nans_serve_the_next_generator(kv, file):
    case = Case(prompted(64, 1), settings={"kv": kv, "prefix_cache_tokens": "0"})
    case.generator().save(file)
    state = read_state(file)
    write_state(file, state | {"kv": b"\xff" * len(state["kv"])})
    model, _ = case.load()
    earlier, later, clean = (
        tokenmill.Generator(on, case.params(on)) for on in (model, model, case.load()[0])
    )
    earlier.append_tokens([20])  # which keeps the pages' memory from being given back
    generate(tokenmill.Generator.resume(model, case.params(model), file), 2)
    for generator in later, clean:
        generator.append_tokens(TEXT[:5])
    assert generate(later, STEPS) == generate(clean, STEPS)


@pytest.mark.parametrize("backend", ["cpu", "cuda", "ort"])
def test_a_file_tells_nothing_of_removed_tokens(backend, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENMILL_CUDA_LIB", str(BUILD / "tests/libtokenmill-cuda-emulated.so"))
    for secret in "01":
        generator = Case(prompted(9, 0), exported(), SAMPLED, {"backend": backend}).generator()
        generator.append_tokens([20, 30 + int(secret)])
        generator.rewind_to(9)
        generator.save(tmp_path / secret)
    assert (tmp_path / "0").read_bytes() == (tmp_path / "1").read_bytes()


@pytest.mark.parametrize(
    ("saver", "resumer"), [("cpu", "ort"), ("ort", "cpu"), ("cuda", "cuda"), ("cuda", "cpu")]
)
def test_any_backend_goes_on_with_transformers_logits(saver, resumer, file, monkeypatch):
    monkeypatch.setenv("TOKENMILL_CUDA_LIB", str(BUILD / "tests/libtokenmill-cuda-emulated.so"))
    case = Case(prompted(35, 0), exported())
    case.generator(backend=saver).save(file)
    resumed = case.resume(file, backend=resumer)
    resumed.save(file)
    assert bool(read_state(file)["kv"]) == (saver == resumer)
    resumed.append_tokens(TEXT[35:36])
    expected = reference_logits(family_checkpoint("llama"), TEXT[:36])[-1]
    assert relative_error(resumed.get_logits(), expected) < (0.01 if resumer == "cuda" else 1e-4)


def test_beams_share_their_prompts_pages_in_the_file(file):
    CASES["beams"].generator().save(file)
    assert [page["positions"] for page in read_state(file)["pages"]].count(32) == 2


def test_it_goes_on_in_another_process_from_a_moved_model(file, tmp_path):
    original = CASES["sampled"].generator()
    original.save(file)
    script = f"""
        import sys, tokenmill
        model = tokenmill.Model(sys.argv[1])
        params = tokenmill.GeneratorParams(model)
        params.set_search_options(**{SAMPLED | {"random_seed": 8}})
        generator = tokenmill.Generator.resume(model, params, sys.argv[2])
        for _ in range({STEPS}):
            generator.generate_next_token()
        print(generator.get_sequence(0).tolist())
    """
    moved = linked_copy(family_checkpoint("llama", max_shard_size="300KB"), tmp_path / "moved")
    assert printed_by(script, moved, file) == f"{generate(original, STEPS)[-1]}\n"


def test_an_empty_generator_resumes_as_one(file):
    case = Case(lambda *_: None)
    case.generator().save(file)
    resumed = case.resume(file)
    resumed.append_tokens(TEXT[:40])
    assert generate(resumed, 3)[-1] == CASES["greedy"].generator().get_sequence(0).tolist()


def test_a_resumed_generator_can_be_rewound_and_given_more_room(file):
    CASES["at max_length"].generator().save(file)
    resumed, expected = CASES["greedy"].resume(file), CASES["greedy"].generator()
    assert generate(resumed, STEPS) == generate(expected, STEPS)
    for generator in resumed, expected:
        generator.rewind_to(10)
    assert generate(resumed, STEPS) == generate(expected, STEPS)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (Case(search={"max_length": 42}), "its 43 tokens do not fit max_length, 42"),
        (Case(search={"num_beams": 2}), "num_beams of 1, and the params have 1 and 2"),
        (Case(search={"batch_size": 2}), "num_beams of 1, and the params have 2 and 1"),
        (Case(folder=checkpoint("qwen2")), 'another model: the weights of "llama-'),
    ],
)
def test_what_does_not_fit_is_refused(case, message, file):
    CASES["greedy"].generator().save(file)
    with pytest.raises(RuntimeError, match=f"cannot resume {file}: .*{message}"):
        case.resume(file)


@pytest.mark.parametrize(
    ("folder", "weights"), [(checkpoint(), "*.safetensors"), (exported(), "*.data")]
)
def test_a_fine_tune_of_one_matrix_is_another_model(folder, weights, file, tmp_path):
    from safetensors.numpy import load_file

    Case(folder=folder).generator().save(file)
    tensors = load_file(family_checkpoint("llama") / "model.safetensors")
    matrix = tensors["model.layers.1.self_attn.o_proj.weight"]
    (stored,) = linked_copy(folder(), tmp_path / "tuned").glob(weights)
    contents = stored.read_bytes()
    for form in matrix, matrix.T:
        contents = contents.replace(form.tobytes(), (form * 1.01).tobytes())
    assert contents != stored.read_bytes()
    stored.unlink()
    stored.write_bytes(contents)
    with pytest.raises(RuntimeError, match="it was saved with another model"):
        Case(folder=lambda: stored.parent).resume(file)


def test_adapters_are_found_by_name_and_run_again_if_they_have_changed(file):
    case = CASES["adapters"]
    case.generator().save(file)
    model, adapters = Case().load()
    with pytest.raises(RuntimeError, match='the adapter "lora 0", and no adapters were given'):
        tokenmill.Generator.resume(model, case.params(model), file)
    adapters.load(peft_adapter(case.folder(), 1), "lora 0")
    with pytest.raises(RuntimeError, match='no adapter named "lora 1" is loaded'):
        tokenmill.Generator.resume(model, case.params(model), file, adapters=adapters)
    adapters.load(peft_adapter(case.folder(), 0), "lora 1")
    resumed = tokenmill.Generator.resume(model, case.params(model), file, adapters=adapters)

    expected = tokenmill.Generator(model, case.params(model))
    expected.append_tokens(TEXT[:10])
    for name, end in ("lora 0", 30), ("lora 1", None):
        expected.set_active_adapter(adapters, name)
        expected.append_tokens(resumed.get_sequence(0)[expected.token_count() : end])
    np.testing.assert_array_equal(resumed.get_logits(), expected.get_logits())
