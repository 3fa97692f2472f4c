"""Reports each case in runner/*Cases.cs, and gives them their models and expected values."""

import json
import re
import select
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tokenizers

from support import smolvlm
from support.command import output_of
from support.decoding import continuations, fresh_outputs
from support.dotnet import DOTNET, TIMEOUT, program_output
from support.families import TOKENS, family_checkpoint
from support.fixtures import TOKENIZER_FILES, genai_folder, linked_copy, tiny_checkpoint
from support.genai import on_genai
from support.images import scene
from support.media_answers import media_facts
from support.peft_adapters import peft_adapter, peft_logits
from support.recordings import noise, saved, scripted_whisper
from support.sanitizers import host_variables
from support.scripted_model import PLAIN, scripted_model
from support.toy_graphs import WIDTH, Toy

TEXT = "Grüße aus 東京 🙂👍🏽, ça va?"
CASES = [
    f"{file.stem}.{name}"
    for file in sorted(Path(__file__).parent.glob("runner/*Cases.cs"))
    for name in re.findall(r"public static [\w ]+ (\w+)\(\)", file.read_text(encoding="utf-8"))
]
ALONE = [case for case in CASES if case.startswith("LifetimeCases.")]


def tiny_facts(scratch):
    source = genai_folder(tiny_checkpoint(), "fp32")
    tokenizer = tokenizers.Tokenizer.from_file(str(source / "tokenizer.json"))
    prompt = tokenizer.encode(TEXT).ids
    without_graph = linked_copy(source, scratch / "without graph")
    (without_graph / "model.onnx").unlink()
    return {
        "tiny": linked_copy(source, scratch / "modèle 模型 🦙"),
        "without_graph": without_graph,
        "text": TEXT,
        "prompt": prompt,
        "hello": tokenizer.token_to_id("Hello"),
        "continued": prompt + on_genai(continuations, source, [prompt], 16)[0],
        "logits": on_genai(fresh_outputs, source, [prompt])[0].ravel()[:64].tolist(),
    }


def toy_facts(scratch):
    """A graph with inputs of its own, which only ONNX Runtime runs."""
    toy = Toy(("fused",), context_length=4200, extra_inputs=True).save(scratch / "toy")
    for name in TOKENIZER_FILES:
        (toy / name).symlink_to(tiny_checkpoint() / name)
    random, prompt = np.random.default_rng(0), [5, 6, 7]
    inputs = {"order": random.permutation(WIDTH), "steering": random.random((1, 1, WIDTH), "f4")}
    logits = on_genai(fresh_outputs, toy, [prompt], inputs=inputs)[0]
    arrays = {name: array.ravel().tolist() for name, array in inputs.items()}
    return {"toy": toy, "toy_prompt": prompt, "toy_logits": logits.ravel().tolist(), **arrays}


def chat_facts(scratch):
    call = ["<tool_call>", '{"name":"天気","arguments":', '{"city":"東京"}}', "</tool_call>"]
    thought = ["<think>", "Hmm.", "</think>"]
    template = "{{ tools }}" + PLAIN
    endless = [*call[:2], '{"city":"', "la "]
    rambler = scripted_model(scratch / "rambler", endless, template, after={"la ": "la "})
    config = json.loads((rambler / "config.json").read_text())
    (rambler / "config.json").write_text(json.dumps(config | {"max_position_embeddings": 10**6}))
    return {
        "counter": scripted_model(scratch / "counter", ["Un", ", 二", ", 🥉"]),
        "caller": scripted_model(scratch / "caller", [*thought, "Looking.", *call], template),
        "rambler": rambler,
    }


def image_chat_facts(scratch):
    picture, folder = scratch / "picture.png", smolvlm.tiny_checkpoint()
    scene().save(picture)
    seen = output_of("run", "-m", folder, "--max-tokens", "6", "--image", picture, "Où?")
    return {"seer": folder, "picture": picture, "seen": seen.removesuffix("\n")}


def speech_facts(scratch):
    return {
        "whisper": scripted_whisper(scratch / "whisper", [0, " Grüß 😀", 0.58]),
        "recording": saved(scratch / "größe.wav", noise(35)),
    }


def adapter_facts():
    checkpoint, prompt = family_checkpoint("llama"), TOKENS[:12]
    adapter = peft_adapter(checkpoint)
    return {
        "adaptable": checkpoint,
        "adapter": adapter,
        "adapted_prompt": [int(token) for token in prompt],
        "adapted_logits": peft_logits(checkpoint, adapter)[len(prompt) - 1].tolist(),
    }


@pytest.fixture(scope="module")
def command(program, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("csharp")
    facts = {"scratch": scratch} | tiny_facts(scratch) | toy_facts(scratch)
    facts |= image_chat_facts(scratch)
    facts |= chat_facts(scratch) | adapter_facts() | {"media": media_facts()}
    facts |= speech_facts(scratch)
    (scratch / "facts.json").write_text(json.dumps(facts, default=str))
    return [program("Runner"), scratch / "facts.json"]


@pytest.fixture(scope="module")
def runner(command):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([DOTNET, *command], env=host_variables(), **pipes) as process:
        yield process
        process.kill()


def check(answer):
    assert answer, "the runner has ended"
    if failure := json.loads(answer):
        pytest.fail(failure, pytrace=False)


@pytest.mark.parametrize("case", [case for case in CASES if case not in ALONE])
def test_case(runner, case):
    print(case, file=runner.stdin, flush=True)
    if not select.select([runner.stdout], [], [], TIMEOUT)[0]:
        runner.kill()
    check(runner.stdout.readline())


@pytest.mark.parametrize("case", ALONE)
def test_case_and_a_clean_exit(command, case):
    check(program_output(*command, piped=case))
