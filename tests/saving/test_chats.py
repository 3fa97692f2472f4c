"""A resumed chat has its options, history and KV, from Python and from the command."""

import re

import pytest

import tokenmill
from support import smolvlm
from support.command import error_of, output_of
from support.command import tokenmill as command
from support.families import family_checkpoint
from support.fixtures import hub_checkpoint
from support.images import encoded, scene
from support.peft_adapters import peft_adapter
from support.saving import CASES, PICTURE, load
from support.scripted_model import scripted_model

OPTIONS = {"system": "Be brief.", "max_new_tokens": 8, "cache_salt": "mine"}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "chät one"


def after_a_turn(model, images=None, **options):
    chat = tokenmill.Chat(model, **OPTIONS | options)
    chat.send("Grüß dich!", images=images).read()
    return chat


def next_turn(chat, **options):
    reply = chat.send("And then?", **options)
    return reply.read(), reply.usage.prompt_tokens, reply.usage.cached_tokens, chat.history


def test_the_next_turn_is_the_same_and_runs_only_its_own_tokens(file):
    original = after_a_turn(load(family_checkpoint("llama")), seed=3)
    original.save(file)
    resumed = tokenmill.Chat.resume(load(family_checkpoint("llama")), file)
    assert resumed.history == original.history
    expected = next_turn(original)
    assert next_turn(resumed) == expected
    assert expected[2] > 20


def test_given_options_replace_the_saved_ones(file):
    model = load(family_checkpoint("llama"))
    original = after_a_turn(model)
    original.save(file)
    resumed = tokenmill.Chat.resume(model, file, max_new_tokens=3, system=None)
    assert next_turn(resumed)[:2] == next_turn(original, max_new_tokens=3, system=None)[:2]
    with pytest.raises(RuntimeError, match='no chat option "colour"'):
        tokenmill.Chat.resume(model, file, colour="red")


def test_other_weights_of_the_same_checkpoint_rebuild_the_kv(file):
    original = after_a_turn(load(family_checkpoint("llama")))
    original.save(file)
    exact = {"weights": "original", "prefix_cache_tokens": "0"}
    fresh = tokenmill.Chat(load(family_checkpoint("llama"), **exact), **OPTIONS)
    fresh.history = original.history
    assert next_turn(tokenmill.Chat.resume(fresh.model, file)) == next_turn(fresh)


def test_images_come_with_the_file_whether_or_not_the_model_has_seen_them(file):
    original = after_a_turn(load(smolvlm.tiny_checkpoint()), [PICTURE, PICTURE])
    unseen = [encoded(scene((70, 50), 1))]
    original.set_history([*original.history, smolvlm.user(None, "This?")], images=unseen)
    original.save(file)
    resumed = tokenmill.Chat.resume(load(smolvlm.tiny_checkpoint()), file)
    rebuilt = tokenmill.Chat.resume(load(smolvlm.tiny_checkpoint(), activations="int8"), file)
    text, _, cached, history = expected = next_turn(original)
    assert next_turn(resumed) == expected
    assert cached > 10 * smolvlm.TILE_TOKENS
    assert next_turn(rebuilt) == (text, expected[1], 0, history)


def test_a_reply_under_way_is_saved_as_far_as_it_was_read_and_goes_on(file, tmp_path):
    chat = tokenmill.Chat(scripted_model(tmp_path / "model", ["One", " two", " three"]))
    reply = chat.send("Count.")
    assert next(reply) == "One"
    chat.save(file)
    assert reply.read() == "One two three"
    said = [message["content"] for message in tokenmill.Chat.resume(chat.model, file).history]
    assert said == ["Count.", "One"]


def test_a_tool_call_can_be_answered_after_resuming(file, tmp_path):
    call = {"id": "c1", "type": "function", "function": {"name": "now", "arguments": {}}}
    chat = tokenmill.Chat(scripted_model(tmp_path / "model", ["Noon"]))
    chat.history = [{"role": "assistant", "content": "", "tool_calls": [call]}]
    chat.save(file)
    resumed = tokenmill.Chat.resume(chat.model, file)
    resumed.add_tool_result("c1", "12:00")
    assert resumed.send().read() == "Noon"


def test_a_chats_file_and_a_generators_are_told_apart(file):
    case = CASES["greedy"]
    after_a_turn(case.load()[0]).save(file)
    with pytest.raises(RuntimeError, match="it holds a chat, and not a generator"):
        case.resume(file)
    case.generator().save(file)
    with pytest.raises(RuntimeError, match="it holds a generator, and not a chat"):
        tokenmill.Chat.resume(case.folder(), file)


def test_the_command_goes_on_where_it_left_off(file):
    chat = ["chat", hub_checkpoint()]
    first, second = "My name is Ada. Say hello.\n", "What is my name?\n"
    options = ["--system", "Be brief.", "--max-tokens", 12]
    whole = command(*chat, *options, piped=first + second)
    before = command(*chat, *options, "--save", file, piped=first)
    after = command(*chat, "--resume", file, "--save", file, piped=second)
    assert before.stdout + after.stdout == whole.stdout
    assert "Ada" in after.stdout
    counts = re.compile(r"prompt: (\d+) tokens[^,\n]*, after (\d+) cached")
    assert counts.findall(after.stderr) == counts.findall(whole.stderr) != []
    assert "[resumed 2 messages]" in after.stderr
    assert "[resumed 4 messages]" in command(*chat, "--resume", file).stderr
    other = error_of("chat", family_checkpoint("llama"), "--resume", file)
    assert 'another model: the weights of "HuggingFaceTB/SmolLM2-135M-Instruct"' in other


def test_the_command_keeps_the_kv_under_its_adapter(file):
    folder = family_checkpoint("llama")
    chat = ["chat", folder, "--max-tokens", 4]
    adapted = [*chat, "--adapter", peft_adapter(folder, 0)]
    before = output_of(*adapted, "--save", file, piped="a\n")
    after = command(*adapted, "--resume", file, piped="b\n")
    assert before + after.stdout == output_of(*adapted, piped="a\nb\n")
    assert " cached" in after.stderr
    assert "no adapters were given" in error_of(*chat, "--resume", file)


def test_the_command_fails_early_and_loses_no_file(file, tmp_path):
    chat = ["chat", family_checkpoint("llama"), "--max-tokens", 4]
    assert "No such file" in error_of(*chat, "--save", tmp_path / "no" / "file", piped="a\n")
    assert f"cannot read {file}" in error_of(*chat, "--resume", file, piped="a\n")
    output_of(*chat, "--save", file, piped="a\n")
    saved = file.read_bytes()
    output_of(*chat, "--save", file)
    assert file.read_bytes() == saved
    output_of(*chat, "--resume", file, "--save", file, piped="/clear\n")
    assert "[resumed 0 messages]" in command(*chat, "--resume", file).stderr
