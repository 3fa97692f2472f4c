"""A checkpoint whose weights make it say what a test needs."""

import itertools
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers, processors

WIDTH = 320  # a dimension for each token
BOS, EOS = "<s>", "</s>"
PLAIN = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant:"


def scripted_model(
    folder: Path,
    script: Sequence[str],
    template: str = PLAIN,
    special: Sequence[str] = (),
    after: dict[str, str] | None = None,
) -> Path:
    """It replies with the texts of `script`, a token each, and then ends.

    Each token depends on the one before alone, so none may come twice. `after` gives further pairs
    of a token and its successor. Other text takes a token for each byte.
    """
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({byte: index for index, byte in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([BOS, EOS, *special])
    successors = dict(itertools.pairwise([*script, EOS])) | (after or {})
    tokenizer.add_tokens([AddedToken(text) for text in successors if text not in special])
    ids = tokenizer.get_vocab()
    tokenizer.post_processor = processors.TemplateProcessing(
        f"{BOS} $A", special_tokens=[(BOS, ids[BOS])]
    )

    one_hot = np.eye(WIDTH, dtype=np.float32)
    following = np.full(WIDTH, ids[script[0]] if script else ids[EOS])
    for token, successor in successors.items():
        following[ids[token]] = ids[successor]
    weights = {"model.embed_tokens": one_hot, "lm_head": one_hot[following].T.copy()}
    layer = "model.layers.0."
    for name in ["model.norm", layer + "input_layernorm", layer + "post_attention_layernorm"]:
        weights[name] = np.ones(WIDTH, np.float32)
    for name in [*(f"self_attn.{part}" for part in "qkvo"), "mlp.gate", "mlp.up", "mlp.down"]:
        weights[f"{layer}{name}_proj"] = np.zeros_like(one_hot)

    config = {"model_type": "llama", "num_hidden_layers": 1, "num_attention_heads": 5}
    config |= dict.fromkeys(["vocab_size", "hidden_size", "intermediate_size"], WIDTH)
    config |= {"max_position_embeddings": 8192, "bos_token_id": ids[BOS], "eos_token_id": ids[EOS]}
    folder.mkdir(exist_ok=True)
    save_file({f"{name}.weight": w for name, w in weights.items()}, folder / "model.safetensors")
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer_config.json").write_text(
        json.dumps({"bos_token": BOS, "eos_token": EOS, "chat_template": template})
    )
    return folder
