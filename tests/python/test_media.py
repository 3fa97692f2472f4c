"""Images, Audios, the processor and set_inputs."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tokenmill
from support import whisper
from support.images import scene
from support.media_answers import NEW_TOKENS, PROMPTS, media_facts
from support.media_folders import media_folder, tag
from support.python_process import printed_by


@pytest.fixture(scope="module")
def facts():
    return media_facts()


@pytest.fixture(scope="module")
def media_model(facts):
    return tokenmill.Model(facts["folder"])


@pytest.fixture(scope="module")
def processor(media_model):
    return media_model.create_multimodal_processor()


@pytest.fixture(scope="module")
def files(facts):
    images, audios = tokenmill.Images.open(facts["image"]), tokenmill.Audios.open(facts["audio"])
    return {"images": images, "audios": audios}


def same(first, second):
    return first.keys() == second.keys() and all(np.array_equal(first[n], second[n]) for n in first)


def test_the_answer_is_genais(facts, media_model, processor, files, start):
    generator, stream, text = start(media_model), processor.create_stream(), ""
    generator.set_inputs(processor(PROMPTS["both"], **files))
    for _ in range(NEW_TOKENS):
        generator.generate_next_token()
        text += stream.decode(generator.get_next_tokens()[0])
    tokens = generator.get_sequence(0)
    assert {"tokens": tokens.tolist(), "text": text} == facts["answers"]["both"]
    assert processor.decode(tokens[-NEW_TOKENS:]) == text


def test_the_params_take_the_inputs_as_in_genai_0_5(facts, media_model, processor, files):
    expected = facts["answers"]["image"]["tokens"]
    params = tokenmill.GeneratorParams(media_model)
    params.set_search_options(max_length=len(expected))
    params.set_inputs(processor(PROMPTS["image"], images=files["images"]))
    assert media_model.generate(params) == [expected]


def test_whispers_features_go_on_the_params_as_in_genai_0_5():
    checkpoint = whisper.random_whisper()
    model, features = tokenmill.Model(checkpoint), whisper.random_features(checkpoint)
    params = tokenmill.GeneratorParams(model)
    params.whisper_input_features = features
    params.input_ids = [1, 5]
    logits = tokenmill.Generator(model, params).get_logits()
    assert np.array_equal(logits, whisper.first_logits(checkpoint, features, [1, 5]).ravel())


@pytest.mark.parametrize("form", [bytes, bytearray, memoryview])
def test_bytes_and_a_list_of_one_prompt_give_the_same(facts, processor, files, form):
    image, audio = (form(Path(facts[name]).read_bytes()) for name in ("image", "audio"))
    images, audios = tokenmill.Images.open_bytes(image), tokenmill.Audios.open_bytes(audio)
    if form is bytearray:
        image[:] = audio[:] = b""
    tensors = processor([PROMPTS["both"]], images=images, audios=audios)
    assert same(tensors, processor(prompt=PROMPTS["both"], **files))


def test_threads_share_a_processor_and_its_files(processor, files):
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda _: processor(PROMPTS["both"], **files), range(6))
    assert all(same(first, other) for other in others)


def test_misuse_is_named(model, processor, files, start):
    with pytest.raises(TypeError, match="expected Images, not Audios"):
        processor("", images=files["audios"])
    with pytest.raises(TypeError, match=r"use Images\.open"):
        tokenmill.Images("photo.jpg")
    with pytest.raises(TypeError):
        tokenmill.Audios.open_bytes("a.wav")
    with pytest.raises(RuntimeError, match="tag"):
        processor("No tag", images=files["images"])
    with pytest.raises(RuntimeError, match="llama"):
        model.create_multimodal_processor()
    with pytest.raises(RuntimeError, match="llama"):
        start().set_inputs(processor(PROMPTS["both"], **files))


@pytest.mark.unsanitized("a sanitizer holds freed memory back")
def test_one_image_200_times_leaves_memory_flat(tmp_path):
    scene((300, 200)).save(tmp_path / "photo.jpg")
    script = """
        import re, sys, tokenmill
        model = tokenmill.Model(sys.argv[1])
        processor = model.create_multimodal_processor()
        for turn in range(1, 221):
            generator = tokenmill.Generator(model, tokenmill.GeneratorParams(model))
            generator.set_inputs(processor(sys.argv[2], images=tokenmill.Images.open(sys.argv[3])))
            if turn in (20, 220):
                print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
    """
    folder, prompt = media_folder("qwen2_5_vl"), tag("qwen2_5_vl")
    early_kb, late_kb = map(int, printed_by(script, folder, prompt, tmp_path / "photo.jpg").split())
    # Keeping only the pixels would add 36 MB.
    assert late_kb - early_kb < 4000
