"""Lines of Python to run in order on a module with GenAI's API, and what each gives."""

import importlib
import json

import numpy as np

PROBES = {
    "module": """
        [getattr(og, f"is_{name}_available")() for name in "cuda dml webgpu qnn openvino".split()]
        og.enable_telemetry_events(), og.disable_telemetry_events()
        og.set_log_options(enabled=False, filename="")
        og.set_log_options(enabled=1)
        og.set_log_options(colour=True)
        og.set_log_callback(None)
        og.set_log_callback(3)
    """,
    "model": """
        model.type, model.device_type
        og.Model("/no/such/folder")
        og.Model(3)
        (config := og.Config(folder)).overlay('{"search": {"top_k": 7}}')
        config.overlay('{"search": {"colour": 7}}')
        config.append_provider("cuda")
        og.Model(config)
        config.clear_providers()
        og.GeneratorParams(og.Model(config)).get_search_options()
        config.set_provider_option("cpu", "colour", "red")
        og.Model(config)
        config.add_model_data("a", b"bytes"), config.add_model_data("b", np.ones(2, np.uint8))
        config.add_model_data("a", b"again")
        config.add_model_data("c", b"")
        config.add_model_data("d", "text")
        config.remove_model_data("a")
        config.remove_model_data("a")
        setattr(model, "colour", "red")
    """,
    "tokenizer": """
        tokenizer.encode("Crème, 你好 🙂"), tokenizer.encode(""), tokenizer.encode(b"bytes")
        tokenizer.encode(3)
        tokenizer.encode("\\ud800")
        tokenizer.decode(tokenizer.encode("Crème, 你好 🙂"))
        [tokenizer.decode(ids) for ids in ([], 500, (500, 501), [[500], [501]], range(500, 503))]
        [tokenizer.decode(np.arange(500, 506, dtype=t)[::2]) for t in ("i8", "u2", "f4", ">i4")]
        tokenizer.decode("text")
        tokenizer.decode(None)
        tokenizer.decode([[1], [2, 3]])
        (batch := tokenizer.encode_batch(["Hello there", "你好"])).as_numpy(), batch.shape()
        batch
        tokenizer.decode_batch(batch)
        tokenizer.encode_batch([])
        tokenizer.encode_batch("text")
        tokenizer.to_token_id("ĠHello"), tokenizer.to_token_id(" Hello")
        tokenizer.bos_token_id, tokenizer.pad_token_id, tokenizer.eos_token_ids
        tokenizer.bot_token_id
        (config := og.Config(folder)).overlay('{"model": {"type": "qwen3"}}')
        [getattr(og.Tokenizer(config), f"{x}_token_id") for x in ("bot", "eot", "bor", "eor")]
        tokenizer.apply_chat_template(messages)
        tokenizer.apply_chat_template(messages=messages, add_generation_prompt=False)
        tokenizer.apply_chat_template(messages, template_str="{{ tools|tojson }}", tools="[1]")
        tokenizer.apply_chat_template(messages, template_str=None, tools=None)
        tokenizer.apply_chat_template(messages, "positional")
        tokenizer.apply_chat_template("not JSON")
        (own := og.Tokenizer(folder)).update_options(skip_special_tokens=False), own.decode([1, 2])
        own.update_options(colour="red")
        (stream := tokenizer.create_stream())
        [stream.decode(token) for token in tokenizer.encode("é🙂!")], stream.decode(np.array(500))
        stream.decode(500.0)
    """,
    "tensors": """
        [og.Tensor(np.ones((2, 1), kind)).as_numpy() for kind in "?bBhHiIlLefd"]
        og.Tensor(np.array(3)).shape(), og.Tensor(np.zeros((0, 2))).as_numpy()
        og.Tensor(np.array(["text"]))
        (tensor := og.Tensor(array := np.arange(3))), tensor.data()
        array.fill(7), tensor.as_numpy().fill(8), tensor.as_numpy()
        (named := og.NamedTensors()), len(named), named.keys()
        named.__setitem__("a", array), named.__setitem__("b", tensor)
        len(named), sorted(named.keys()), "a" in named, "c" in named, named["a"].as_numpy()
        named["c"]
        named.__delitem__("a"), named.__delitem__("a"), named.keys()
    """,
    "params": """
        (params := og.GeneratorParams(model)), params.get_search_options()
        params.set_search_options(top_k=3, top_p=0.5, do_sample=True, max_length=9.0)
        params.get_search_options()
        params.set_search_options(top_k=None)
        params.set_search_options(top_k="3")
        params.set_search_options(top_k=True)
        params.set_search_options(top_k=1.5)
        params.set_search_options(do_sample=1)
        params.set_search_options(colour=1)
        og.GeneratorParams(folder)
        og.Generator(params, model)
        setattr(params, "colour", "red")
    """,
    "generator": """
        (g := start(max_length=8)), g.is_done(), g.token_count()
        g.generate_next_token()
        g.append_tokens([])
        g.append_tokens([5, 6]), g.append_tokens(7), g.append_tokens(np.array([[8]]))
        g.get_logits(), g.get_input("input_ids"), g.get_output("logits")
        g.get_output("colour")
        g.generate_next_token(), g.get_next_tokens(), g.get_sequence(0), g.token_count()
        g.get_sequence(0).fill(0), g.get_sequence(np.int64(0))
        g.set_logits(np.eye(1, g.get_logits().size, 100)), g.generate_next_token()
        g.get_next_tokens()
        g.set_logits([1.0])
        g.set_inputs(og.NamedTensors())
        g.snapshot_state(), g.set_hidden_states(np.zeros((1, 1, 128), np.float32))
        g.rewind_to(2), g.token_count()
        g.rewind_to(3)
        g.rewind_to(-1)
        g.append_tokens(tokenizer.encode_batch(["Hello"])), finish(g), g.get_sequence(0)
        g.generate_next_token()
        g.set_runtime_option("terminate_session", "1"), g.token_count()
        g.is_done()
        g.set_runtime_option("terminate_session", "yes")
        g.set_runtime_option("terminate_session", "0"), g.set_runtime_option("a", "b"), g.is_done()
    """,
    "rows": """
        (g := start(max_length=6, batch_size=2)).append_tokens([[5, 6], [7, 8]])
        g.get_logits(), finish(g), g.get_next_tokens(), g.get_sequence(0), g.get_sequence(1)
        (g := start(max_length=6, batch_size=2)).append_tokens([5, 6, 7, 8]), g.get_sequence(1)
        (g := start(max_length=6, num_beams=3, num_return_sequences=2)).append_tokens([5, 6])
        g.get_logits(), finish(g), g.get_sequence(0), g.get_sequence(1)
        (g := start(max_length=9, do_sample=True, top_k=5, random_seed=4)).append_tokens([5])
        finish(g), g.get_sequence(0)
    """,
}


def _described(value):
    if isinstance(value, np.ndarray):
        # Logits differ in their last bits.
        content = value.argmax(-1) if value.size > 1000 else value
        return str(value.dtype), value.shape, value.flags.writeable, content.tolist()
    if isinstance(value, list | tuple):
        return type(value)(map(_described, value))
    if isinstance(value, dict):
        return [(key, _described(item)) for key, item in value.items()]
    is_plain = isinstance(value, str | int | float)
    return type(value).__name__, value if is_plain else None


def outcomes(module, folder, group):
    """Each line's value, with its type, or the type of its exception."""
    og = importlib.import_module(module)
    model = og.Model(folder)

    def start(**options):
        params = og.GeneratorParams(model)
        params.set_search_options(**options)
        return og.Generator(model, params)

    def finish(generator):
        while not generator.is_done():
            generator.generate_next_token()

    names = {"og": og, "np": np, "folder": folder, "model": model, "start": start, "finish": finish}
    names["tokenizer"] = og.Tokenizer(model)
    names["messages"] = json.dumps([{"role": "user", "content": "Où? 🙂"}])
    seen = []
    for line in PROBES[group].strip().splitlines():
        code = compile(line.strip(), "probe", "eval")
        try:
            seen.append((line.strip(), _described(eval(code, names))))
        except (AttributeError, RuntimeError, TypeError) as error:
            seen.append((line.strip(), type(error).__name__))
    return seen


def members(module):
    """The public names of the module, and those of its classes as "Class.member"."""
    public = {
        name: value
        for name, value in vars(importlib.import_module(module)).items()
        if not name.startswith("_") and callable(value)
    }
    classes = {name: value for name, value in public.items() if isinstance(value, type)}
    owners = [(name, owner) for name, value in classes.items() for owner in value.__mro__]
    inner = {f"{name}.{member}" for name, owner in owners for member in vars(owner)}
    return set(public) | {name for name in inner if "._" not in name}
