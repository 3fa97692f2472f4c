"""SmolVLM checkpoints: the published one, and tiny ones with its tokenizer and template."""

import functools
import json
import shutil
from pathlib import Path

from support.fixtures import TOKENIZER_FILES, cached, with_json
from support.workshop import in_workshop

NAME = "HuggingFaceTB/SmolVLM-256M-Instruct"
PREPROCESSOR = "preprocessor_config.json"
IMAGE_TOKEN = 49190
TILE_TOKENS = 9  # of a tiny checkpoint


@functools.cache
def real_checkpoint() -> Path:
    from huggingface_hub import snapshot_download

    files = ["*config.json", "chat_template.json", "model.safetensors", *TOKENIZER_FILES]
    return Path(snapshot_download(NAME, allow_patterns=files))


def unsplit(checkpoint: Path, destination: Path) -> Path:
    """A linked copy whose processor makes one tile of an image."""
    settings = json.loads((checkpoint / PREPROCESSOR).read_text())
    settings |= {"do_image_splitting": False, "size": settings["max_image_size"]}
    return with_json(checkpoint, destination, PREPROCESSOR, settings)


def tiny_checkpoint(family: str = "Idefics3", tile_pixels: int = 48) -> Path:
    """An image makes up to five tiles, of 6 x 6 patches. `family` may also be SmolVLM."""
    settings = {
        "image_token_id": IMAGE_TOKEN,
        "scale_factor": 2,
        "text_config": {
            "model_type": "llama",
            "vocab_size": 49280,
            "hidden_size": 64,
            "intermediate_size": 96,
            "num_hidden_layers": 2,
            "num_attention_heads": 4,
            "num_key_value_heads": 2,
            "max_position_embeddings": 1024,
            "pad_token_id": 2,
        },
        "vision_config": {
            "hidden_size": 72,
            "intermediate_size": 100,
            "num_hidden_layers": 2,
            "num_attention_heads": 3,
            "image_size": tile_pixels,
            "patch_size": 8,
        },
    }
    changes = {
        PREPROCESSOR: {
            "size": {"longest_edge": 2 * tile_pixels},
            "max_image_size": {"longest_edge": tile_pixels},
            "image_processor_type": f"{family}ImageProcessor",
            "processor_class": f"{family}Processor",
        },
        "processor_config.json": {
            "image_seq_len": TILE_TOKENS,
            "processor_class": f"{family}Processor",
        },
    }

    def make(folder: Path) -> None:
        architecture = f"{family}ForConditionalGeneration"
        in_workshop("makers.random_model", folder, architecture, settings, "float32", "1GB")
        for name in ("generation_config.json", "chat_template.json", *TOKENIZER_FILES):
            shutil.copyfile(real_checkpoint() / name, folder / name)
        for name, changed in changes.items():
            published = json.loads((real_checkpoint() / name).read_text())
            (folder / name).write_text(json.dumps(published | changed))

    return cached("smolvlm", [family, settings, changes], make)


def user(*parts: str | None) -> dict[str, object]:
    """A message of these texts, with an image for each None."""
    content = [{"type": "image"} if p is None else {"type": "text", "text": p} for p in parts]
    return {"role": "user", "content": content}
