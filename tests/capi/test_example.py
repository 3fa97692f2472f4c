"""The C++ examples, which hold the program and the fragments that GenAI documents."""

import subprocess

import pytest
from tokenizers import Tokenizer

from support.fixtures import hub_checkpoint
from support.paths import BUILD
from support.recordings import noise, saved, scripted_whisper
from support.scripted_model import EOS, scripted_model


@pytest.fixture(params=[17, 20])
def run(request):
    def run_example(name, *arguments, piped=""):
        command = [BUILD / "examples" / f"{name}_cxx{request.param}", *arguments]
        return subprocess.run(command, input=piped, capture_output=True, text=True)

    return run_example


def test_the_streamed_pieces_are_the_text_after_the_prompt(run):
    result = run("generate", hub_checkpoint())
    assert (result.returncode, result.stderr) == (0, "")
    streamed, whole = result.stdout.removeprefix("Output: ").split("\n\nWith the prompt: ")
    assert whole == f"A great recipe for Kung Pao chicken is {streamed}\n"
    assert "chicken" in streamed


def test_a_missing_folder_takes_the_error_path(run, tmp_path):
    result = run("generate", tmp_path / "missing")
    assert (result.returncode, result.stdout) == (255, "")
    assert result.stderr.startswith("Error: ")
    assert str(tmp_path / "missing") in result.stderr


def test_the_tokenizers_fragments(run):
    tokenizer = Tokenizer.from_file(str(hub_checkpoint() / "tokenizer.json"))
    text = "Héllo, 世界 😀"
    assert run("tokenize", hub_checkpoint(), text).stdout == (
        f"Ids: {' '.join(map(str, tokenizer.encode(text).ids))}\nText: {text}\n"
        f"BOS: 1\nEOS: 2\nHello: {tokenizer.token_to_id('Hello')}\n"
        "Prompt: <|im_start|>system\nYou are a helpful assistant.<|im_end|>\n"
        "<|im_start|>user\nWhat is the weather?<|im_end|>\n<|im_start|>assistant\n"
    )


def test_a_chat_answers_each_line(run, tmp_path):
    result = run("chat", scripted_model(tmp_path, ["Oui", " 😀"]), piped="Hi\nAgain\n")
    assert (result.returncode, result.stdout) == (0, "Oui 😀\n" * 2)


def test_a_transcription_has_times(run, tmp_path):
    model, file = scripted_whisper(tmp_path, [0, " Hi", 1.5]), saved(tmp_path / "a.wav", noise(2))
    assert run("transcribe", model, file).stdout == "0 to 1.5: Hi\n"


def test_a_tools_result_goes_back_to_the_model(run, tmp_path):
    call = '<tool_call>{"name": "forecast", "arguments": {"city": "Oslo"}}</tool_call>'
    template = "{{ tools }}{{ messages }}{{ messages[-1].content }}"
    after = {"Rain": "Wet.", "Wet.": EOS}
    model = scripted_model(tmp_path, ["<think>Hm</think>", call], template, after=after)
    result = run("tools", model, "Weather?")
    assert (result.stdout, result.stderr) == ("Wet.\n", 'Hm[forecast {"city": "Oslo"}]\n')
