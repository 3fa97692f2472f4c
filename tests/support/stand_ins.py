"""What the docs' examples name: small models under the names of large ones, and a user's files."""

import shutil
import sys
from pathlib import Path

from support import smolvlm
from support.families import family_checkpoint
from support.fixtures import linked_copy
from support.images import scene
from support.media_folders import media_folder
from support.packages import packages
from support.paths import BUILD, ROOT
from support.peft_adapters import adaptable_folder, onnx_adapter, peft_adapter
from support.recordings import noise, saved, scripted_whisper
from support.scripted_model import EOS, scripted_model

ANSWER = "A stand-in."
# Only Tokenmill opens a hub name, so this shows that the library was swapped.
GENAI_PROGRAM = 'import onnxruntime_genai as og; og.Model("HuggingFaceTB/SmolLM2-135M-Instruct")'


def hub_models(scratch: Path) -> dict[str, Path]:
    talker = scripted_model(scratch / "talker", [ANSWER])
    call = '<tool_call>{"name": "weather", "arguments": {"city": "Oslo"}}</tool_call>'
    template = "{{ tools }}{{ messages }}{{ messages[-1].content }}"
    caller = scripted_model(
        scratch / "caller", [call], template, after={"Rain": ANSWER, ANSWER: EOS}
    )
    whisper = scripted_whisper(scratch / "whisper", [0, " Hi", 1.5], "en")
    return {
        **{f"HuggingFaceTB/SmolLM2-{size}-Instruct": talker for size in ("135M", "360M", "1.7B")},
        "HuggingFaceTB/SmolVLM-256M-Instruct": smolvlm.tiny_checkpoint(),
        "Qwen/Qwen3-0.6B": caller,
        "openai/whisper-base": whisper,
        "openai/whisper-small": whisper,
    }


def write_hub_cache(cache: Path, models: dict[str, Path]) -> None:
    commit = "0" * 40
    for name, folder in models.items():
        repository = cache / f"models--{name.replace('/', '--')}"
        shutil.copytree(folder, repository / "snapshots" / commit)
        (repository / "refs").mkdir()
        (repository / "refs" / "main").write_text(commit)


def write_files(folder: Path) -> None:
    """The folder then looks like a checkout after `./dev package`, with a user's files in it."""
    llama = family_checkpoint("llama")
    adapter = peft_adapter(llama)
    links = {
        "path/to/model": adaptable_folder(llama, adapter),
        "path/to/peft-folder": adapter,
        "path/to/travel.onnx_adapter": onnx_adapter(adapter),
        "path/to/phi-4-multimodal": media_folder("phi4mm"),
        "path/to/provider.so": BUILD / "tests" / "libplugin_provider.so",
        "path/to/tokenmill/lib": BUILD / "lib",
        "path/to/tokenmill/dist": folder / "dist",
        **{name: ROOT / name for name in ("build", "examples", "include")},
    }
    (folder / "path/to/tokenmill").mkdir(parents=True)
    for name, target in links.items():
        (folder / name).symlink_to(target)
    for name in "photo.jpg", "before.jpg", "after.png":
        scene().save(folder / name)
    for name in "talk.mp3", "question.mp3", "film.flac":
        saved(folder / name, noise(2))
    (folder / "your_program").write_text(f"#!{sys.executable}\n{GENAI_PROGRAM}\n")
    (folder / "your_program").chmod(0o755)
    for kind in "archive", "nuget", "wheels":
        linked_copy(packages(kind), folder / "dist")
