"""A tiny fp32 model: its folder, itself on each of our backends, and transformers' logits."""

import pytest
import torch
import transformers

from support import scoring
from support.fixtures import genai_folder, tiny_checkpoint


@pytest.fixture(scope="session")
def folder():
    return genai_folder(tiny_checkpoint(), "fp32")


@pytest.fixture(scope="session", params=["cpu", "ort"])
def model(request, folder):
    return scoring.load(folder, backend=request.param)


@pytest.fixture(scope="session")
def true_logits():
    oracle = transformers.AutoModelForCausalLM.from_pretrained(tiny_checkpoint())

    def of(tokens):
        with torch.no_grad():
            return oracle(torch.tensor([[int(token) for token in tokens]])).logits[0].numpy()

    return of
