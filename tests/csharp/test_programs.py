"""The examples on a real model, the benchmark's worker, and programs that lack their library."""

import json
import re
import shutil
import subprocess

import pytest
import tokenizers

from support.decoding import continuations
from support.dotnet import program_output, run_program
from support.fixtures import SMALL, genai_folder, hub_checkpoint, linked_copy, tiny_checkpoint
from support.recordings import noise, saved, scripted_whisper

MAX_LENGTH = 48


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """SmolLM2 with a low max_length, since the Rewind example sets none."""
    source = genai_folder(hub_checkpoint(), "int4")
    copy = linked_copy(source, tmp_path_factory.mktemp("csharp") / "modèle 模型")
    config = json.loads((source / "genai_config.json").read_text())
    config["search"]["max_length"] = MAX_LENGTH
    (copy / "genai_config.json").unlink()
    (copy / "genai_config.json").write_text(json.dumps(config))
    return copy


@pytest.fixture(scope="module")
def continuation(folder):
    """The text that follows some texts, and the length in tokens, by GenAI's Python module."""
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))

    def of(texts, max_length):
        prompt = [token for text in texts for token in tokenizer.encode(text).ids]
        (tokens,) = continuations(folder, [prompt], max_length - len(prompt))
        return tokenizer.decode(tokens), len(prompt) + len(tokens)

    return of


@pytest.fixture(scope="module")
def story(continuation):
    return continuation(["Once upon a time"], 200)


def test_whole_generation_prints_the_prompt_too(program, folder, story):
    text, figures = program_output(program("Generate"), folder).rstrip().rsplit("\n", 1)
    assert text == f"Output:\nOnce upon a time{story[0]}"
    assert re.fullmatch(
        rf"Tokens: {story[1]} Time: \d+\.\d\d Tokens per second: \d+\.\d\d", figures
    )


def test_the_streamed_pieces_join_to_the_generated_text(program, folder, story):
    text, figures = program_output(program("Stream"), folder).rstrip().rsplit("\n", 1)
    assert text == f"Output: {story[0]}"
    assert figures.startswith(f"Tokens: {story[1]} Time: ")


def test_a_repeated_question_gets_the_same_answer_after_a_rewind(program, folder, continuation):
    question, system = " Où est 東京? It is", "You are a helpful AI assistant."
    answer, _ = continuation([system, question], MAX_LENGTH)
    assert answer.strip()
    output = program_output(program("Rewind"), folder, piped=f"{question}\n" * 2 + "quit()\nmore\n")
    assert output == f"User: Assistant: {answer}\n" * 2 + "User: "


def test_the_chat_remembers_and_opens_a_model_by_name(program):
    cache = hub_checkpoint().parents[2]
    lines = "My name is Zoë. Say hello.\nWhat is my name?\n"
    output = program_output(program("Chat"), SMALL, piped=lines, HF_HUB_CACHE=cache)
    assert "Zoë" in output.splitlines()[-1]


def test_the_transcription_has_times(program, tmp_path):
    model, file = scripted_whisper(tmp_path, [0, " Hi", 1.5]), saved(tmp_path / "a.wav", noise(2))
    assert program_output(program("Transcribe"), model, file) == "0 to 1.5: Hi\n"


def test_the_worker_answers_a_request(program):
    request = {"prompt": 8, "new": 4, "seed": 0, "options": {"batch_size": 2, "do_sample": True}}
    output = program_output(program("Worker"), tiny_checkpoint(), "1", piped=json.dumps(request))
    is_ours, figures = map(json.loads, output.splitlines())
    assert is_ours is True
    assert 2 * 8 / figures["prefill"] + 2 * 4 / figures["decode"] <= figures["seconds"]


@pytest.fixture
def bare_program(program, tmp_path):
    without_libraries = shutil.ignore_patterns("*.so")
    shutil.copytree(program("Stream").parent, tmp_path / "bare", ignore=without_libraries)
    return tmp_path / "bare" / "Stream.dll"


def load_error(assembly):
    first_line = run_program(assembly, "model").stderr.splitlines()[0]
    assert "DllNotFoundException: Tokenmill's native library could not be loaded" in first_line
    return first_line


def test_a_missing_library_is_named_with_where_to_put_it(bare_program):
    assert f"put libtokenmill.so in {bare_program.parent}" in load_error(bare_program)


def test_a_missing_dependency_of_the_library_is_named(bare_program):
    folder = bare_program.parent
    link = ["gcc", "-shared", "-xc", "/dev/null", "-Wl,--no-as-needed", f"-L{folder}"]
    subprocess.run([*link, "-o", folder / "libabsent.so"], check=True)
    subprocess.run([*link, "-labsent", "-o", folder / "libtokenmill.so"], check=True)
    (folder / "libabsent.so").unlink()
    message = load_error(bare_program)
    assert "libabsent.so: cannot open shared object file" in message
    assert f"It is at {folder}/libtokenmill.so" in message
