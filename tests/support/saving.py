"""Generators and chats in each state that a file has to hold."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

import tokenmill
from support import whisper
from support.families import VOCAB_SIZE, family_checkpoint
from support.fixtures import genai_folder
from support.images import encoded, scene
from support.media_folders import media_folder, tag
from support.peft_adapters import peft_adapter

TEXT = np.random.default_rng(1).integers(17, VOCAB_SIZE, 230).tolist()
SAMPLED = {"do_sample": True, "top_k": 20, "random_seed": 7, "repetition_penalty": 1.1}
PICTURE = encoded(scene((64, 64)))


def load(folder, **settings):
    options = {f"tokenmill.{name}": value for name, value in settings.items()}
    config = tokenmill.Config(folder)
    options["intra_op_num_threads"] = 1
    config.overlay(json.dumps({"model": {"decoder": {"session_options": options}}}))
    return tokenmill.Model(config)


def generate(generator, count):
    """All that a caller sees of the next steps."""
    seen = [generator.token_count(), generator.get_next_tokens().tolist()]
    for _ in range(count):
        if generator.is_done():
            break
        generator.generate_next_token()
        seen.append(generator.get_next_tokens().tolist())
    return [*seen, generator.is_done(), generator.get_sequence(0).tolist()]


def prompted(length=40, steps=3):
    def begin(generator, model, adapters):
        generator.append_tokens(TEXT[:length])
        generate(generator, steps)

    return begin


def _untouched(generator, model, adapters):
    pass


def _rewound(generator, model, adapters):
    prompted()(generator, model, adapters)
    generator.rewind_to(21)


def _with_own_logits(generator, model, adapters):
    prompted()(generator, model, adapters)
    generator.set_logits(np.eye(VOCAB_SIZE)[None, None, 300])


def _padded_batch(generator, model, adapters):
    generator.append_tokens([TEXT[:40], [*TEXT[50:59], *[2] * 31], TEXT[:40]])
    generator.set_logits(99 * np.eye(VOCAB_SIZE)[[30, 31, 2], None])  # which ends the last row
    generate(generator, 3)


def _beams(generator, model, adapters):
    generator.append_tokens([TEXT[:40], TEXT[40:80]])
    generate(generator, 2)
    logits = generator.get_logits()
    logits[0, 0, 2] = logits.max() + 9  # which finishes a text
    generator.set_logits(logits)
    generate(generator, 2)


def _adapters_in_turn(generator, model, adapters):
    for seed, first in enumerate([0, 20]):
        generator.append_tokens(TEXT[first : first + 10])
        generator.set_active_adapter(adapters, f"lora {seed}")
        generator.append_tokens(TEXT[first + 10 : first + 20])
    generate(generator, 2)


def _seeing(generator, model, adapters):
    images = tokenmill.Images.open_bytes(PICTURE)
    processor = model.create_multimodal_processor()
    generator.set_inputs(processor(f"Look: {tag(model.type)}", images=images))
    generate(generator, 2)


def _rewound_into_an_image(generator, model, adapters):
    _seeing(generator, model, adapters)
    generator.rewind_to(generator.token_count() - 5)


def _listening(generator, model, adapters):
    tensors = tokenmill.NamedTensors()
    tensors["audio_features"] = whisper.random_features(whisper.random_whisper())
    tensors["input_ids"] = np.array([[1, 20, 21]], np.int32)
    generator.set_inputs(tensors)
    generate(generator, 3)


def checkpoint(family="llama"):
    return lambda: family_checkpoint(family)


def exported(family="llama"):
    return lambda: genai_folder(family_checkpoint(family), "fp32")


@dataclass
class Case:
    begin: Callable = field(default_factory=prompted)
    folder: Callable = field(default_factory=checkpoint)
    search: dict = field(default_factory=dict)
    settings: dict = field(default_factory=dict)
    set_up: Callable = lambda params: None
    adapter_count: int = 0

    def load(self, **settings):
        """A model of its own, which shares no cache with any other, and its adapters."""
        model = load(self.folder(), **self.settings | settings)
        adapters = tokenmill.Adapters(model)
        for seed in range(self.adapter_count):
            adapters.load(peft_adapter(self.folder(), seed), f"lora {seed}")
        return model, adapters

    def params(self, model):
        params = tokenmill.GeneratorParams(model)
        params.set_search_options(**self.search)
        self.set_up(params)
        return params

    def generator(self, **settings):
        model, adapters = self.load(**settings)
        generator = tokenmill.Generator(model, self.params(model))
        self.begin(generator, model, adapters)
        return generator

    def resume(self, file, **settings):
        model, adapters = self.load(**settings)
        return tokenmill.Generator.resume(model, self.params(model), file, adapters=adapters)


def _guide(pattern, fast_forward=False):
    return lambda params: params.set_guidance("regex", pattern, fast_forward)


def _older_flow(params):
    params.input_ids = TEXT[:40]


ORT = {"backend": "ort"}
BEAMS = {"batch_size": 2, "num_beams": 3, "max_length": 52}
CASES = {
    "greedy": Case(),
    "sampled": Case(search=SAMPLED),
    "a prompt alone": Case(prompted(64, 0), search=SAMPLED),
    "at max_length": Case(search={"max_length": 43}),
    "int8 KV": Case(settings={"kv": "int8"}),
    "fp32": Case(settings={"weights": "original"}),
    "rewound": Case(_rewound),
    "the caller's logits": Case(_with_own_logits),
    "a padded batch": Case(_padded_batch, search=SAMPLED | {"batch_size": 3}),
    "beams": Case(_beams, search=BEAMS),
    "a passed window": Case(prompted(230), checkpoint("gemma3")),
    "only windows": Case(prompted(230), checkpoint("mistralwindow")),
    "before LongRoPE's limit": Case(prompted(25), checkpoint("phi35")),
    "past LongRoPE's limit": Case(folder=checkpoint("phi35")),
    "guided": Case(search=SAMPLED, set_up=_guide("[a-m]{2}[0-9]{4}[n-z]{30}")),
    "forced tokens": Case(set_up=_guide("[0-9]0123456789[a-z]{30}", fast_forward=True)),
    "a draft": Case(
        lambda generator, *_: generator.append_tokens(TEXT[:9] * 4) or generate(generator, 9),
        set_up=lambda params: params.set_speculative_options(ngram_size=2, min_adaptive_k=4),
    ),
    "GenAI 0.5's flow": Case(lambda generator, *_: generate(generator, 3), set_up=_older_flow),
    "GenAI 0.5's flow, not yet run": Case(_untouched, set_up=_older_flow),
    "adapters": Case(_adapters_in_turn, adapter_count=2),
    "ONNX Runtime": Case(folder=exported(), settings=ORT),
    "ONNX Runtime's beams": Case(_beams, exported(), BEAMS, ORT),
    "recurrent state": Case(prompted(40, 0), exported("lfm2")),
    "an image on a grid": Case(_seeing, lambda: media_folder("qwen2_5_vl")),
    "part of an image": Case(_rewound_into_an_image, lambda: media_folder("qwen2_5_vl")),
    "the model's own adapter": Case(_seeing, lambda: media_folder("phi4mm")),
    "speech": Case(_listening, whisper.random_whisper),
}
