"""Uses model folders as a program would, in a process with little memory and time to spend."""

import json
import os
import random
import re
import resource
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tokenmill
from support.paths import ROOT
from support.python_process import PACKAGES, python

SPARE_BYTES = 1 << 30
PROCESSOR_SECONDS = 100
OK = "ok: "
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'4d' * 32}\nsize 12345\n"


@dataclass(frozen=True)
class Trial:
    """A folder, and how to use every file in it."""

    folder: str
    backend: str = "auto"
    adapter: str | None = None  # a path within the folder
    prompt: str | None = None  # for the processor, in place of a chat
    image: str | None = None
    audio: str | None = None


def outcome(trial: Trial) -> str:
    """OK and what the model answers, or else the error."""
    try:
        return OK + _answer(trial)
    except RuntimeError as error:
        return str(error)


def damaged_outcomes(trial: Trial, cuts: int) -> list[tuple[str, int | str, str]]:
    """Damages each file in turn. Gives its name, the bytes left or the harm, and the outcome."""
    results: list[tuple[str, int | str, str]] = []
    for file in sorted(path for path in Path(trial.folder).rglob("*") if path.is_file()):
        name, whole = str(file.relative_to(trial.folder)), file.read_bytes()
        for size in _sizes(len(whole), cuts):
            os.truncate(file, size)
            results.append((name, size, outcome(trial)))
        file.write_text(LFS_POINTER)
        results.append((name, "pointer", outcome(trial)))
        file.unlink()
        results.append((name, "missing", outcome(trial)))
        file.write_bytes(whole)
    return results


def under_limits(function: Any, trial: Trial, *arguments: object, **variables: object) -> Any:
    """What a function of this module gives in the limited process. A crash fails the test."""
    job = json.dumps([function.__name__, vars(trial), arguments], default=str)
    result = python("-m", __name__, job, PYTHONPATH=f"{PACKAGES}:{ROOT / 'tests'}", **variables)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def _sizes(whole: int, cuts: int) -> Iterator[int]:
    """Falling, and as dense near each end as in the middle, since headers lie there."""
    chance = random.Random(whole)
    near = [int(whole ** chance.random()) for _ in range(cuts)]
    sizes = {0, 1, 8, whole - 1, *near, *(whole - size for size in near)}
    sizes.update(chance.randrange(whole) for _ in range(cuts))
    return iter(sorted((size for size in sizes if size < whole), reverse=True))


def _answer(trial: Trial) -> str:
    config = tokenmill.Config(Path(trial.folder))
    options = {"tokenmill.backend": trial.backend, "intra_op_num_threads": 1}
    config.overlay(json.dumps({"model": {"decoder": {"session_options": options}}}))
    model = tokenmill.Model(config)
    generator = tokenmill.Generator(model, tokenmill.GeneratorParams(model))
    if trial.adapter:
        adapters = tokenmill.Adapters(model)
        adapters.load(Path(trial.folder, trial.adapter), "tuned")
        generator.set_active_adapter(adapters, "tuned")
    tokenizer, text = tokenmill.Tokenizer(model), ""
    if model.type != "whisper":
        text = tokenizer.apply_chat_template('[{"role": "user", "content": "Hi"}]')
    if trial.prompt is None:
        generator.append_tokens(tokenizer.encode(text))
    else:
        media: dict[str, Any] = {}
        if trial.image:
            media["images"] = tokenmill.Images.open(trial.image)
        if trial.audio:
            media["audios"] = tokenmill.Audios.open(trial.audio)
        generator.set_inputs(model.create_multimodal_processor()(trial.prompt, **media))
    return f"{text} {generator.get_logits().ravel()[:4].tolist()}"


def _serve() -> None:
    # On top of what is mapped already, which under a sanitizer is terabytes.
    mapped = int(re.findall(r"VmSize:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024
    spare = int(os.environ.get("SPARE_BYTES", SPARE_BYTES))
    resource.setrlimit(resource.RLIMIT_AS, (mapped + spare,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (PROCESSOR_SECONDS,) * 2)
    name, trial, arguments = json.loads(sys.argv[1])
    print(json.dumps(globals()[name](Trial(**trial), *arguments)))


if __name__ == "__main__":
    _serve()
