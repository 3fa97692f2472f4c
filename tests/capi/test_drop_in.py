"""GenAI's Python module, unchanged, on our library and on its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.fixtures import genai_folder, hub_checkpoint
from support.paths import LIBRARY


def run_program(library_path):
    program = Path(__file__).with_name("genai_program.py")
    command = [sys.executable, program, genai_folder(hub_checkpoint(), "fp32")]
    environment = {**os.environ, "LD_LIBRARY_PATH": library_path}
    return json.loads(subprocess.check_output(command, env=environment))


@pytest.fixture(scope="module")
def ours():
    return run_program(str(LIBRARY.parent))


@pytest.fixture(scope="module")
def theirs():
    return run_program("")


def test_the_library_path_alone_picks_the_library(ours, theirs):
    assert ours["libraries"] == ["libtokenmill.so"]
    assert theirs["libraries"] == ["libonnxruntime-genai.so"]


def test_greedy_text_is_equal(ours, theirs):
    assert ours["greedy text"] == theirs["greedy text"]
    assert "Paris" in "".join(ours["greedy text"]["pieces"])


@pytest.mark.parametrize("part", ["model", "search options", "tokenizer", "generator"])
def test_objects_answer_alike(ours, theirs, part):
    assert ours[part] == theirs[part]
