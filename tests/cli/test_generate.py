"""`run` and `chat`."""

import json
import os
import pty
import re
import select
import signal
from pathlib import Path

import pytest
from tokenizers import Tokenizer

from support import fixtures
from support.command import (
    TIMEOUT,
    environment,
    error_of,
    output_of,
    read_until,
    started,
    tokenmill,
)
from support.mock_hub import REPOSITORY
from support.peft_adapters import peft_adapter
from support.scripted_model import scripted_model

CONTEXT = 1024
# Every message shows in the prompt, and nothing else does.
TEMPLATE = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant:"


def variant(source, folder, file, change):
    """A copy of a model, with `change` made to the object in one of its JSON files."""
    fixtures.linked_copy(source, folder)
    content = json.loads((source / file).read_text())
    change(content)
    (folder / file).unlink()
    (folder / file).write_text(json.dumps(content))
    return folder


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    def set_template(config):
        config["chat_template"] = TEMPLATE

    folder = tmp_path_factory.mktemp("modèle")
    return variant(fixtures.tiny_checkpoint(), folder, "tokenizer_config.json", set_template)


def run(model, *arguments, **options):
    return output_of("run", "-m", model, "--max-tokens", 6, *arguments, **options)


def token_count(model, text):
    return len(Tokenizer.from_file(str(model / "tokenizer.json")).encode(text).ids)


def test_a_model_that_huggingface_hub_downloaded_answers_on_standard_output_alone():
    env = environment(HF_HUB_CACHE=fixtures.hub_checkpoint().parents[2])
    result = tokenmill("run", "-m", fixtures.SMALL, "What is the capital of France?", env=env)
    assert result.stdout.startswith("The capital of France is Paris.")
    assert "<|" not in result.stdout and "tokens/s" not in result.stdout
    assert re.fullmatch(r"\[prompt: 37 tokens at .*; reply: .* tokens/s\]\n", result.stderr)


def test_messages_reach_the_template_as_given(tiny):
    text = 'a "quote", a \\ and {{ é }}\n\ttoo'
    raw = run(tiny, "--raw", f"system: {text}\nuser: {text}\nassistant:")
    assert run(tiny, "--system", text, text) == raw != run(tiny, text)


def test_raw_adds_the_tokenizers_special_tokens(tiny, tmp_path):
    def add_bos(tokenizer):
        bos, text = {"id": "<|im_start|>", "type_id": 0}, {"id": "A", "type_id": 0}
        tokenizer["post_processor"] = {
            "type": "TemplateProcessing",
            "single": [{"SpecialToken": bos}, {"Sequence": text}],
            "pair": [],
            "special_tokens": {bos["id"]: {"id": bos["id"], "ids": [1], "tokens": [bos["id"]]}},
        }

    with_bos = variant(tiny, tmp_path, "tokenizer.json", add_bos)
    assert run(with_bos, "--raw", "Hi") == run(tiny, "--raw", "<|im_start|>Hi")
    assert run(with_bos, "Hi") == run(tiny, "Hi")


def test_a_piped_prompt_is_like_an_argument(tiny):
    expected = run(tiny, "Sum up\n\nsome\ntext")
    assert run(tiny, piped="\ufeffSum up\r\n\r\nsome\r\ntext\r\n") == expected
    assert run(tiny, "Sum", "up", piped="some\ntext\n") == expected
    assert run(tiny, "Sum up", "-", piped="some\ntext") == expected


def test_an_idle_pipe_is_not_waited_for(tiny):
    with started("run", "-m", tiny, "--max-tokens", 1, "Hi") as process:
        assert process.wait(TIMEOUT) == 0
        assert b"Nothing came on standard input" in process.stderr.read()


@pytest.mark.parametrize("arguments", [["run", "Hi"], ["chat"]])
def test_the_unreadable_input_that_nohup_leaves_is_empty(tiny, arguments):
    with (
        Path(os.devnull).open("w") as unreadable,
        started(*arguments, "-m", tiny, "--max-tokens", 1, stdin=unreadable) as process,
    ):
        assert process.wait(TIMEOUT) == 0


def test_temperature_and_seed_sample(tiny):
    greedy, seeded = run(tiny, "Hi"), run(tiny, "--temperature", 1, "--seed", 1, "Hi")
    assert greedy != seeded != run(tiny, "--temperature", 1, "--seed", 2, "Hi")
    assert run(tiny, "--seed", 1, "Hi") == seeded
    cold = tokenmill("run", "-m", tiny, "--max-tokens=6", "--temperature=0", "--seed=1", "Hi")
    assert cold.stdout == greedy and "--seed has no effect" in cold.stderr


def test_temperature_samples_even_if_the_config_keeps_one_candidate(tiny, tmp_path):
    narrow = variant(tiny, tmp_path, "generation_config.json", lambda c: c.update(top_k=1))
    assert run(narrow, "--temperature", 1, "--seed", 1, "Hi") != run(narrow, "Hi")


def test_an_adapter_changes_the_reply(tiny, tmp_path):
    adapter = ["--adapter", peft_adapter(fixtures.tiny_checkpoint())]
    adapted = output_of("chat", tiny, "--max-tokens", 6, *adapter, piped="Hi")
    assert run(tiny, *adapter, "Hi") == adapted != run(tiny, "Hi")
    bench = ["bench", tiny, "--prompt-tokens", 4, "--new-tokens", 2]
    assert "decode" in output_of(*bench, *adapter)
    for command in [["run", "-m", tiny, "Hi"], bench]:
        assert str(tmp_path / "absent") in error_of(*command, "--adapter", tmp_path / "absent")


def test_a_reply_keeps_to_a_schema_a_regex_or_a_grammar(tmp_path):
    model, schema = scripted_model(tmp_path, ["Words"]), tmp_path / "schéma.json"
    schema.write_bytes(b'\xef\xbb\xbf{\r\n  "const": [1]\r\n}\r\n')
    for flag, value, text in [
        ("--json-schema", f"@{schema}", "[1]"),
        ("--json-schema", '{"type": "null"}', "null"),
        ("--regex", "@é{2}", "@éé"),
        ("--grammar", 'start: "a" "b"', "ab"),
    ]:
        assert output_of("run", "-m", model, flag, value, "Hi") == f"{text}\n"
    assert "uniqueItems" in error_of(
        "run", "-m", model, "--json-schema", '{"uniqueItems": 1}', "Hi"
    )
    assert "absent" in error_of("run", "-m", model, "--grammar", "@absent", "Hi")


def test_reasoning_goes_to_standard_error(tmp_path):
    model = scripted_model(tmp_path, ["<think>", "Hm", "</think>", "Yes"])
    result = tokenmill("run", "-m", model, "Well?")
    assert result.stdout == "Yes\n" and result.stderr.startswith("Hm\n\n[prompt")


def test_a_reply_stops_at_max_tokens_or_a_full_context(tiny):
    assert "reply: 3 tokens" in tokenmill("run", "-m", tiny, "--max-tokens", 3, "Hi").stderr
    result = tokenmill("run", "-m", tiny, "--raw", piped=" a" * (CONTEXT - 2))
    assert result.returncode == 0
    assert re.search(f"reply: 2 tokens .* context of {CONTEXT} is full", result.stderr)


def test_a_prompt_beyond_the_context_names_both_lengths(tiny):
    error = error_of("run", "-m", tiny, "--raw", piped=" a" * 1500)
    assert "1500 tokens" in error and str(CONTEXT) in error


@pytest.mark.parametrize(
    ("arguments", "piped", "named"),
    [
        ([], b"", "prompt is empty"),
        ([], b"caf\xe9 noir", "not UTF-8"),
        ([], "Hi".encode("utf-16"), "not UTF-8"),
        ([], b"a" * (2**24 + 1), "limit"),
        (["--temperature", "-1", "Hi"], b"", "--temperature is -1"),
        (["--temperature", "nan", "Hi"], b"", "--temperature is nan"),
        (["--max-tokens", "0", "Hi"], b"", "--max-tokens"),
        (["--seed", "-1", "Hi"], b"", "--seed"),
        (["--threads", "0", "Hi"], b"", "--threads"),
        (["--weights", "int3", "Hi"], b"", "int3"),
        (["--raw", "--system", "Be brief", "Hi"], b"", "--system"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_arguments_are_named(tiny, arguments, piped, named):
    assert named in error_of("run", "-m", tiny, *arguments, piped=piped)


@pytest.mark.parametrize("file", ["config.json", "tokenizer.json", "model.safetensors"])
@pytest.mark.parametrize("kept", [0, 0.5, None], ids=["empty", "cut off", "missing"])
def test_a_damaged_file_is_named(tiny, tmp_path, file, kept):
    path = fixtures.linked_copy(tiny, tmp_path) / file
    content = path.read_bytes()
    path.unlink()
    if kept is not None:
        path.write_bytes(content[: int(len(content) * kept)])
    assert file in error_of("run", "-m", tmp_path, "Hi")


def test_a_token_beyond_the_models_vocabulary_is_named(tiny, tmp_path):
    def add_token(tokenizer):
        token = tokenizer["added_tokens"][0] | {"id": 49152, "content": "<|extra|>"}
        tokenizer["added_tokens"].append(token)

    model = variant(tiny, tmp_path, "tokenizer.json", add_token)
    assert "49152" in error_of("run", "-m", model, "<|extra|>")


@pytest.mark.parametrize("name", ["absent", "./org/model", "/absent/model", "models/absent"])
def test_a_mistyped_folder_is_not_sent_to_the_hub(hub, env, tmp_path, name):
    (tmp_path / "models").mkdir()
    assert f'no folder "{name}"' in error_of("run", "-m", name, "Hi", env=env, cwd=tmp_path)
    assert not hub.requests


def test_a_hub_name_is_pulled_when_files_are_lacking_and_only_then(tiny, hub, env):
    assert "org/unknown does not exist" in error_of("run", "-m", "org/unknown", "Hi", env=env)
    hub.files = {file.name: file.read_bytes() for file in tiny.iterdir()}
    del hub.files["generation_config.json"]
    expected = run(tiny, "Hi")
    snapshot = Path(output_of("pull", REPOSITORY, "config.json", env=env).strip())
    assert run(REPOSITORY, "Hi", env=env) == expected
    (snapshot / "tokenizer_config.json").unlink()
    assert run(REPOSITORY, "Hi", env=env) == expected
    hub.requests.clear()
    assert run(REPOSITORY, "Hi", env=env) == expected
    assert not hub.requests


def test_chat_keeps_its_cache_and_answers_as_a_fresh_run_would(tiny):
    lines = "Hi\r\n\nAnd then?\n/clear\nHi"
    result = tokenmill("chat", tiny, "--max-tokens", 6, piped=lines)
    first = run(tiny, "Hi")
    second = run(tiny, "--raw", f"user: Hi\nassistant: {first}user: And then?\nassistant:")
    assert result.stdout == first + second + first
    cached = re.search(r"after (\d+) cached", result.stderr.splitlines()[1])
    assert int(cached[1]) >= token_count(tiny, "user: Hi\nassistant:")


def test_chat_goes_on_after_a_message_that_does_not_fit(tiny):
    result = tokenmill("chat", tiny, "--max-tokens", 6, piped=" a" * CONTEXT + "\nHi\n")
    assert f"context of {CONTEXT}" in result.stderr
    assert (result.returncode, result.stdout) == (1, run(tiny, "Hi"))


def test_chat_drops_the_oldest_turns_when_the_context_fills(tiny):
    result = tokenmill("chat", tiny, "--max-tokens", 6, piped=f"{' a' * 600}\n{' b' * 600}")
    assert result.returncode == 0 and result.stdout.endswith(run(tiny, " b" * 600))
    assert "without the 2 oldest messages" in result.stderr


@pytest.fixture
def long_winded(tiny, tmp_path):
    """A model whose context takes far longer to fill than a signal takes to arrive."""
    return variant(tiny, tmp_path, "config.json", lambda c: c.update(max_position_embeddings=10**5))


def test_ctrl_c_in_a_long_prefill_drops_the_message(long_winded):
    with started("chat", long_winded, "--max-tokens", 6) as process:
        errors = process.stderr.fileno()
        process.stdin.write(b"Hi\n")
        read_until(errors, b"]\n")
        process.stdin.write(b" a" * 90_000 + b"\n")
        while not select.select([errors], [], [], 0.5)[0]:
            process.send_signal(signal.SIGINT)
        assert re.match(r"\[prompt: 0 tokens.*interrupted", read_until(errors, b"]\n"))
        output = process.communicate(b"And then?\n", TIMEOUT)[0].decode()
    undisturbed = output_of("chat", long_winded, "--max-tokens", 6, piped="Hi\nAnd then?")
    assert output.split() == undisturbed.split()


def test_ctrl_c_stops_the_reply_and_ctrl_d_the_chat(long_winded):
    keyboard, terminal = pty.openpty()
    with started("chat", long_winded, stdin=terminal) as process:
        errors = process.stderr.fileno()
        read_until(errors, b"> ")
        process.send_signal(signal.SIGINT)
        assert "Ctrl-D leaves" in read_until(errors, b"> ")
        for cached in False, True:
            os.write(keyboard, b"Hi\n")
            assert process.stdout.read(1)
            process.send_signal(signal.SIGINT)
            report = read_until(errors, b"> ")
            assert "interrupted" in report and ("cached" in report) == cached
            process.stdout.read(1 << 16)
        os.write(keyboard, b"\x04")
        assert process.wait(TIMEOUT) == 0
    os.close(keyboard)
    os.close(terminal)
