"""Drives a model through `og`: ours when called directly, and GenAI through `on_genai`."""

import numpy as np
import onnxruntime_genai as og

from support.decoding import open_model, start

GENERATE = ("generate_next_token",)


def append(tokens):
    return "append_tokens", np.array(tokens, np.int32)


def load(folder, threads=0, backend="cpu", **settings):
    """`settings` are the `tokenmill.` ones. No model falls back to ONNX Runtime unnoticed, and by
    default none has a prefix cache, so that two runs which are compared have both happened."""
    settings = {"prefix_cache_tokens": "0", **settings}
    options = {f"tokenmill.{name}": value for name, value in settings.items()}
    return open_model(
        folder, {"intra_op_num_threads": threads, "tokenmill.backend": backend, **options}
    )


def new_generator(model, **options):
    return start(model, **{"max_length": 256, **options})


def logits_after(model, pieces, **options):
    """The logits after each piece of tokens, a row each."""
    generator = new_generator(model, **options)
    rows = []
    for piece in pieces:
        generator.append_tokens(piece)
        rows.append(generator.get_logits().ravel())
    return np.array(rows)


def logits_of_each(model, tokens):
    return logits_after(model, [[token] for token in tokens])


def logits_of_all(model, tokens, max_length=256):
    """Every position's logits from one run of GenAI's graph."""
    generator = new_generator(model, max_length=max_length)
    generator.append_tokens(tokens)
    return generator.get_output("logits")[0]


def generate(model, prompt, **options):
    """The first row once it is done, prompt included."""
    generator = new_generator(model, **options)
    generator.append_tokens(prompt)
    while not generator.is_done():
        generator.generate_next_token()
    return generator.get_sequence(0).tolist()


def favour(*rows, vocab=49152):
    """A call that sets logits, so that each row prefers its token or tokens, in order."""
    logits = np.zeros((len(rows), 1, vocab), np.float32)
    for row, tokens in enumerate(rows):
        for rank, token in enumerate(np.atleast_1d(tokens)):
            logits[row, 0, token] = 20 - rank - row / 8
    return "set_logits", logits


class Recorder:
    """Makes calls on a new generator, and notes what can be seen of it after each."""

    def __init__(self, model, **options):
        self.params = og.GeneratorParams(model)
        self.params.set_search_options(**{"max_length": 256, **options})
        self.generator = og.Generator(model, self.params)
        # Reading a beam search's sequences ends it in GenAI.
        self.rows = options.get("batch_size", 1) if options.get("num_beams", 1) == 1 else 0
        self.notes = []

    def call(self, name, *arguments):
        generator = self.generator
        try:
            if name == "set_search_options":
                self.params.set_search_options(**arguments[0])
            else:
                getattr(generator, name)(*arguments)
            failed = False
        except RuntimeError:
            failed = True
        rows = [generator.get_sequence(row).tolist() for row in range(self.rows)]
        picked = self.rows or name == "generate_next_token"
        next_tokens = generator.get_next_tokens().tolist() if picked else None
        self.notes.append(
            (name, failed, generator.token_count(), rows, next_tokens, generator.is_done())
        )
        return not failed


def transcript(model, calls, **options):
    recorder = Recorder(model, **options)
    for call in calls:
        recorder.call(*call)
    return recorder.notes


def beam_search(model, calls, **options):
    """The notes of some calls and of the steps that then end the search, and its results."""
    recorder = Recorder(model, **options)
    for call in calls:
        recorder.call(*call)
    while not recorder.generator.is_done():
        assert recorder.call("generate_next_token")
    count = options.get("batch_size", 1) * options.get("num_return_sequences", 1)
    return recorder.notes, [recorder.generator.get_sequence(i).tolist() for i in range(count)]


def tensors_after(model, calls, inputs, outputs, **options):
    recorder = Recorder(model, **options)
    for call in calls:
        assert recorder.call(*call)
    return {
        **{name: recorder.generator.get_input(name) for name in inputs},
        **{name: recorder.generator.get_output(name) for name in outputs},
    }


def with_folder(function, folder, *args, **kwargs):
    """For `on_genai`, to which a model cannot be sent."""
    return function(og.Model(str(folder)), *args, **kwargs)


def relative_error(actual, expected):
    """The relative RMS error of each row."""
    return np.linalg.norm(actual - expected, axis=-1) / np.linalg.norm(expected, axis=-1)


def kl_divergence(logits, true_logits):
    def log_softmax(rows):
        shifted = rows.astype(np.float64) - rows.max(axis=-1, keepdims=True)
        return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))

    truth = log_softmax(true_logits)
    return (np.exp(truth) * (truth - log_softmax(logits))).sum(axis=-1)
