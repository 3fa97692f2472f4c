"""Drives an `Engine`, of GenAI's module or of ours."""

import importlib

import numpy as np


def begin(module, request, tokens, **options):
    chosen = module.TurnOptions(request)
    for name, value in options.items():
        getattr(chosen, f"set_{name}")(value)
    return request.begin_turn(np.array(tokens, np.int32), chosen)


def drain(engine, capacity=16):
    """Every event, as (request, what it says)."""
    buffer, events = engine.create_event_buffer(capacity), []
    while engine.has_pending_requests():
        events += [(event.request, plain(event)) for event in engine.run(buffer)]
    return events


def plain(event):
    usage = event.usage
    return {
        "flags": int(event.flags),
        "turn": event.turn_id,
        "token": event.token,
        "reason": event.finish_reason.name,
        "stop": event.matched_stop_string_index,
        "error": event.error_code.name,
        "usage": (usage.prompt_tokens, usage.generated_tokens, usage.cached_prompt_tokens),
    }


def tokens_of(events, request):
    return [said["token"] for own, said in events if own is request and said["token"] is not None]


def a_conversation(module_name, folder):
    """What a request does, or that it fails, through all that GenAI's static engine can do."""
    module = importlib.import_module(module_name)
    model = module.Model(folder)
    engine = module.Engine(model)
    limit = module.RequestOptions()
    limit.set_max_session_tokens(40)
    request, seen = engine.create_request(options=limit), []

    def note(action, *arguments, **options):
        try:
            seen.append(action(*arguments, **options))
        except RuntimeError:
            seen.append("fails")

    def turn(tokens, **options):
        note(begin, module, request, tokens, **options)
        seen.append([said for _, said in drain(engine, 1)])

    turn([5, 6, 7], max_generated_tokens=3)
    turn([8, 9], max_generated_tokens=2, repetition_penalty=1.3)
    note(begin, module, request, [10])
    note(begin, module, request, [11])
    note(request.rewind_to_start_of_turn, 1)
    note(lambda: [request.cancel_turn(turn_id) for turn_id in (1, 2, 3, 3, 4)])
    note(begin, module, request, [11])
    turn([])
    for turn_id in (2, 2, 9):
        note(request.rewind_to_start_of_turn, turn_id)
    for options in [
        {"temperature": 0.5},
        {"top_k": 5},
        {"top_p": 0.5},
        {"top_k": 1, "top_p": 1.0, "temperature": 0.0},
        {"do_sample": True, "top_k": 1, "temperature": 0.5},
        {"do_sample": True, "top_k": 10**6},
        {"do_sample": True, "top_k": 5, "top_p": 2.0},
        {"repetition_penalty": 0.0},
        {"no_repeat_ngram_size": -1},
        {"min_generated_tokens": 5},
        {"stop_strings": [""]},
    ]:
        turn([8], max_generated_tokens=1, **options)
    turn([12], min_generated_tokens=50)
    turn([12])
    turn([13])
    request.close()
    request.close()
    note(request.cancel_turn, 1)
    limit.set_max_session_tokens(10**6)
    note(lambda: engine.create_request(options=limit) and None)
    return seen
