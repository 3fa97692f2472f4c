"""Chat's history, cache, limits and options."""

import json
import threading

import pytest
from tokenizers import Tokenizer, decoders

from support import fixtures
from support.c_chat import Chat, check
from support.peft_adapters import peft_adapter
from support.scripted_model import PLAIN, scripted_model

SCRIPT = ["One", " two", " three", " four"]
ANSWER = "".join(SCRIPT)


def said(role, content):
    return {"role": role, "content": content}


def turn(message, reply=ANSWER):
    return [said("user", message), said("assistant", reply)]


@pytest.fixture(scope="module")
def counting(tmp_path_factory):
    return scripted_model(tmp_path_factory.mktemp("modèle"), SCRIPT)


def prompt_length(folder, messages):
    text = "".join(f"{m['role']}: {m['content']}\n" for m in messages) + "assistant:"
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    return len(tokenizer.encode(text, add_special_tokens=False))


def noisy_chat(**options):
    """On random weights, where each token depends on all of the prompt."""
    return Chat(fixtures.tiny_checkpoint(), template=PLAIN, **{"max_new_tokens": 8} | options)


def test_a_reply_streams_and_joins_the_history(counting):
    chat = Chat(counting, system="Be brief.")
    assert (chat.next(), chat.stop_reason, chat.usage("prompt_tokens")) == (None, "none", 0)
    assert list(chat.send("Où? 😀 {{ 1 }}")) == [("text", text) for text in SCRIPT]
    assert (chat.stop_reason, chat.history) == ("end", turn("Où? 😀 {{ 1 }}"))
    length = prompt_length(counting, [said("system", "Be brief."), chat.history[0]])
    names = ["prompt_tokens", "cached_tokens", "generated_tokens", "dropped_messages"]
    assert [chat.usage(name) for name in names] == [length, 0, 4, 0]
    assert chat.usage("prompt_seconds") > 0 < chat.usage("generation_seconds")


def test_the_template_alone_writes_the_bos(counting):
    chat = Chat(counting)
    for options, length in [
        ({"template": "{{ bos_token + messages[0].content }}"}, 3),
        ({"template": "{{ messages[0].content ~ x }}", "template_variables": {"x": 123}}, 5),
        ({"raw": True}, 3),
    ]:
        chat.history = []
        chat.ask("Hi", **options)
        assert chat.usage("prompt_tokens") == length


def test_the_cache_changes_no_reply():
    chat = noisy_chat()
    for message in ["Hi", "And then?", "Why?"]:
        fresh = noisy_chat()
        fresh.history = chat.history
        earlier = chat.usage("prompt_tokens")
        assert chat.ask(message) == fresh.ask(message)
        assert chat.usage("cached_tokens") >= earlier and fresh.usage("cached_tokens") == 0


def test_an_adapter_applies_to_the_whole_history():
    late, early, plain = noisy_chat(), noisy_chat(), noisy_chat()
    late.ask("Hi")
    for chat in late, early:
        chat.activate(peft_adapter(fixtures.tiny_checkpoint()))
    early.history = plain.history = late.history
    assert late.ask("And then?") == early.ask("And then?") != plain.ask("And then?")
    assert late.usage("cached_tokens") == 0


def test_a_reply_has_no_sentencepiece_space_before_it_but_a_continuation_has(tmp_path):
    folder = scripted_model(tmp_path, ["▁Hello", "▁you"])
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    steps = [decoders.Replace("▁", " "), decoders.Fuse(), decoders.Strip(" ", 1)]
    tokenizer.decoder = decoders.Sequence(steps)
    tokenizer.save(str(folder / "tokenizer.json"))
    assert (Chat(folder).ask("Hi"), Chat(folder).ask("Hi", raw=True)) == ("Hello you", " Hello you")


def test_clearing_keeps_the_system_prompt_and_its_cache(counting):
    chat = Chat(counting, system="Be brief.")
    chat.ask("Hi")
    chat.history = []
    chat.ask("Yo")
    assert chat.history == turn("Yo")
    assert chat.usage("cached_tokens") == len("system: Be brief.\nuser: ")


def test_a_replys_options_are_for_it_alone(counting):
    chat = Chat(counting, max_new_tokens=2)
    assert (chat.ask("a", max_new_tokens=1), chat.stop_reason) == ("One", "max_new_tokens")
    assert (chat.ask("b", max_new_tokens=None), chat.stop_reason) == (ANSWER, "end")
    assert chat.ask("c") == "One two"


def test_sampling():
    chat = noisy_chat()

    def reply(**options):
        chat.history = []
        return chat.ask("Hi", **options)

    greedy, seeded = reply(), reply(seed=1)
    assert greedy != seeded == reply(seed=1, temperature=1) != reply(seed=2)
    assert greedy != reply(seed=1, top_k=0) != seeded
    for narrow in [{"temperature": 0}, {"top_k": 1}, {"top_p": 1e-6}]:
        assert reply(seed=1, **narrow) == greedy
    assert reply(repetition_penalty=0.01) != greedy


def test_a_full_context_drops_the_oldest_turns(counting):
    system = said("system", "Be brief.")
    by_option, by_message = Chat(counting, system="Be brief."), Chat(counting, system="Unused.")
    by_message.history = [system]
    for chat, kept in [(by_option, []), (by_message, [system])]:
        everything, dropped = [], 0
        for index in range(20):
            assert chat.ask(f"Q{index}", max_context_tokens=120) == ANSWER
            everything += turn(f"Q{index}")
            dropped += int(chat.usage("dropped_messages"))
            assert chat.history == kept + everything[dropped:]
            length = prompt_length(counting, [system, *everything[dropped:-1]])
            assert chat.usage("prompt_tokens") == length <= 120 - len(SCRIPT)
            assert not chat.usage("dropped_messages") or 90 - 30 < length <= 90
        assert dropped > 30 and dropped % 2 == 0


def test_a_reply_goes_on_when_the_context_fills_in_the_middle(counting):
    chat = Chat(counting)
    chat.history = turn("First")
    limit = prompt_length(counting, [*turn("First"), said("user", "Second")]) + 2
    reply = chat.send("Second", max_context_tokens=limit)
    assert [next(reply)[1], next(reply)[1], chat.usage("dropped_messages")] == [*SCRIPT[:2], 0]
    assert [text for _, text in reply] == SCRIPT[2:]
    assert (chat.stop_reason, chat.history) == ("end", turn("Second"))


def test_a_lone_turn_stops_at_the_end_of_the_context(counting):
    chat = Chat(counting, max_context_tokens=prompt_length(counting, [said("user", "Hi")]) + 2)
    assert (chat.ask("Hi"), chat.stop_reason) == ("One two", "context_full")


@pytest.mark.parametrize("cancel", [True, False])
def test_an_unfinished_reply_stays_as_far_as_it_was_read(counting, cancel):
    chat = Chat(counting)
    next(chat.send("Read"))
    for message in ["Unread", "Whole"]:
        if cancel:
            chat.cancel()
            assert (chat.stop_reason, chat.next(), chat.next()) == ("cancelled", None, None)
        assert chat.history == turn("Read", "One")
        reply = chat.send(message)
    assert len(list(reply)) == 4
    chat.cancel()
    assert (chat.stop_reason, chat.history) == ("end", turn("Read", "One") + turn("Whole"))


def test_another_thread_cancels_a_long_prompt(tmp_path):
    folder = scripted_model(tmp_path, SCRIPT)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"max_position_embeddings": 10**6}))
    chat = Chat(folder)
    reply = chat.send("a" * 900_000)  # Running this would take hours.
    timer = threading.Timer(0.1, chat.cancel)
    timer.start()
    assert (list(reply), chat.stop_reason, chat.history) == ([], "cancelled", [])
    timer.join()
    assert chat.ask("Hi") == ANSWER


@pytest.mark.parametrize(
    ("text", "options", "named"),
    [
        ("Hi", {"max_tokens": 1}, 'no chat option "max_tokens"; the options are system, '),
        ("Hi", {"max_new_tokens": 0}, '"max_new_tokens" is 0, and should be an integer from 1'),
        ("Hi", {"max_new_tokens": True}, '"max_new_tokens" is true'),
        ("Hi", {"max_context_tokens": 8193}, "from 2 to 8192"),
        ("Hi", {"temperature": -1}, '"temperature" is -1'),
        ("Hi", {"top_p": 1.5}, '"top_p" is 1.5'),
        ("Hi", {"seed": 2**40}, '"seed" is 1099511627776'),
        ("Hi", {"system": ["a"]}, '"system" is a list, and should be text'),
        ("Hi", {"tools": [{"function": {}}]}, r"tools\[0\]"),
        ("Hi", {"raw": True, "system": "a"}, '"raw" excludes'),
        ("Hi", {"template": "\n{{ 1 + }}"}, "line 2, column 8"),
        ("Hi", {"template": "{{ '' }}"}, "the prompt has no tokens"),
        (b"caf\xe9", {}, "not valid UTF-8 at byte 3"),
        ("a" * 100, {"max_context_tokens": 100}, "117 tokens, and the context of 100"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_failed_send_leaves_even_a_reply_under_way(counting, text, options, named):
    chat = Chat(counting)
    reply = chat.send("First")
    next(reply)
    with pytest.raises(RuntimeError, match=named):
        chat.send(text, **options)
    assert [text for _, text in reply] == SCRIPT[1:]
    assert chat.history == turn("First")


def test_a_failed_reply_is_taken_back(tmp_path):
    folder = scripted_model(tmp_path, SCRIPT)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.add_tokens([f"<{index}>" for index in range(100)])
    tokenizer.save(str(folder / "tokenizer.json"))
    chat = Chat(folder)
    chat.ask("Hi")
    with pytest.raises(RuntimeError, match=str(tokenizer.token_to_id("<99>"))):
        chat.ask("<99>")
    assert (chat.next(), chat.stop_reason, chat.history) == (None, "none", turn("Hi"))
    assert chat.ask("Again") == ANSWER


def test_other_mistakes_are_named(counting):
    with pytest.raises(RuntimeError, match='no chat option "sytem"'):
        Chat(counting, sytem="a")
    chat = Chat(counting)
    with pytest.raises(RuntimeError, match="no message to reply to"):
        chat.send()
    with pytest.raises(RuntimeError, match="line 1, column 2"):
        check("TokenmillChatSend", chat.handle, "Hi", "{,")
    with pytest.raises(RuntimeError, match='no figure "tokens"'):
        chat.usage("tokens")
    chat.history = turn("Hi")
    for history in [{}, ["Hi"], [{"content": "Hi"}], [{"role": "assistant", "tool_calls": 1}]]:
        with pytest.raises(RuntimeError, match="the history"):
            chat.history = history
    assert chat.history == turn("Hi")
