"""Other threads and signal handlers run while the model does."""

import contextlib
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tokenmill
from support.scripted_model import scripted_model

# A prefill of many seconds, which these tests never let finish.
LONG_PROMPT = [500] * 8000


@contextlib.contextmanager
def soon(action, *arguments):
    timer = threading.Timer(0.1, action, arguments)
    timer.start()
    yield
    timer.join()


@contextlib.contextmanager
def ctrl_c(handler=signal.default_int_handler):
    previous = signal.signal(signal.SIGINT, handler)
    try:
        with soon(signal.pthread_kill, threading.get_ident(), signal.SIGINT):
            yield
    finally:
        signal.signal(signal.SIGINT, previous)


def test_ctrl_c_ends_a_prefill_and_leaves_the_generator_as_it_was(start, real_model):
    generator, untouched = start(real_model), start(real_model)
    for each in (generator, untouched):
        each.append_tokens([5, 6])
    with pytest.raises(KeyboardInterrupt), ctrl_c():
        generator.append_tokens(LONG_PROMPT)
    assert generator.get_sequence(0).tolist() == [5, 6]
    for each in (generator, untouched):
        each.append_tokens([7])
    np.testing.assert_array_equal(generator.get_logits(), untouched.get_logits())


def test_ctrl_c_ends_the_prefill_of_the_older_flow(real_model):
    params = tokenmill.GeneratorParams(real_model)
    params.input_ids = LONG_PROMPT
    generator = tokenmill.Generator(real_model, params)
    with pytest.raises(KeyboardInterrupt), ctrl_c():
        generator.generate_next_token()
    assert not generator.is_done()
    with pytest.raises(RuntimeError):  # no run has finished
        generator.get_input("input_ids")


def test_a_handler_that_does_not_raise_lets_the_prefill_go_on(start, real_model):
    generator, calls = start(real_model), []
    with ctrl_c(lambda *_: calls.append(1)):
        generator.append_tokens(LONG_PROMPT[:300])
    assert (calls, generator.token_count()) == ([1], 300)


@pytest.mark.parametrize("source", [soon, ctrl_c])
def test_a_thread_or_a_handler_can_terminate_a_prefill(start, real_model, source):
    generator = start(real_model)

    def terminate(*_):
        generator.set_runtime_option("terminate_session", "1")

    with source(terminate), pytest.raises(RuntimeError, match="terminated"):
        generator.append_tokens(LONG_PROMPT)
    generator.set_runtime_option("terminate_session", "0")
    generator.append_tokens([5])
    assert generator.token_count() == 1


def test_threads_that_share_a_generator_take_turns(start):
    shared, alone = start(min_length=99), start(min_length=99)

    def step(generator):
        generator.generate_next_token()
        return len(generator.get_sequence(0))

    for generator, threads in ((shared, 4), (alone, 1)):
        generator.append_tokens([5, 6])
        with ThreadPoolExecutor(threads) as pool:
            assert max(pool.map(step, [generator] * 40)) == 42
    assert shared.get_sequence(0).tolist() == alone.get_sequence(0).tolist()


def test_ctrl_c_ends_a_chats_prefill_and_takes_the_message_back(real_model):
    chat = tokenmill.Chat(real_model)
    reply = chat.send("word " * 8000)
    with pytest.raises(KeyboardInterrupt), ctrl_c():
        next(reply)
    assert (reply.stop_reason, reply.usage.generated_tokens, chat.history) == ("cancelled", 0, [])
    assert "Paris" in chat.send("What is the capital of France?", max_new_tokens=12).read()


def test_another_thread_can_cancel_a_reply(real_model):
    reply = tokenmill.Chat(real_model).send("word " * 8000)
    with soon(reply.cancel):
        assert list(reply) == []
    assert reply.stop_reason == "cancelled"


def test_ctrl_c_ends_a_tool_call_that_the_model_never_closes(tmp_path):
    script = ["Well", "<tool_call>", '{"name": "f", "arguments": {"a": "', "on and"]
    folder = scripted_model(tmp_path, script, "{{ tools }}", after={"on and": "on and"})
    chat = tokenmill.Chat(folder, tools=[{"type": "function", "function": {"name": "f"}}])
    reply = chat.send("a")
    assert next(reply) == "Well"
    with pytest.raises(KeyboardInterrupt), ctrl_c():
        next(reply)
    assert (reply.stop_reason, reply.text) == ("cancelled", "Well")
    assert reply.usage.generated_tokens < 8000  # at which the context would have ended it
