"""Seeds for saved conversations, with the params that targets/saved_state.cc gives each."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import tokenmill
from support.pinned import pinned_chat, pinned_model
from support.saving import generate

from .parts import Parts

SEARCHES = {"plain": {}, "batch": {"batch_size": 2}, "beams": {"num_beams": 2}, "guided": {}}
CHECKSUM_BYTES = 8


def write_model(folder: Path) -> None:
    shutil.rmtree(folder / "model", ignore_errors=True)
    pinned_model(folder / "model")


def saved_state() -> Iterator[Parts]:
    with tempfile.TemporaryDirectory() as scratch:
        model, file = tokenmill.Model(pinned_model(Path(scratch, "model"))), Path(scratch, "state")

        def saved(talker: tokenmill.Chat | tokenmill.Generator) -> bytes:
            talker.save(file)
            return file.read_bytes()[:-CHECKSUM_BYTES]

        yield {"chat": saved(pinned_chat(model))}
        for name, search in SEARCHES.items():
            params = tokenmill.GeneratorParams(model)
            params.set_search_options(do_sample=name != "beams", random_seed=1, **search)
            if name == "guided":
                params.set_guidance("regex", "[a-m]{2}xyz[0-9]+", True)
            generator = tokenmill.Generator(model, params)
            generator.append_tokens(range(6))
            generate(generator, 3)
            yield {name: saved(generator)}
            if name == "plain":
                generator.rewind_to(4)
                yield {name: saved(generator)}
                generator.get_logits()
                yield {name: saved(generator)}
