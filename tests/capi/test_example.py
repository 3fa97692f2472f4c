import subprocess

import pytest

from support.fixtures import hub_checkpoint
from support.paths import BUILD

pytestmark = pytest.mark.parametrize("program", ["generate_cxx17", "generate_cxx20"])


def run(program, folder):
    return subprocess.run([BUILD / "examples" / program, folder], capture_output=True, text=True)


def test_the_streamed_pieces_are_the_text_after_the_prompt(program):
    result = run(program, hub_checkpoint())
    assert (result.returncode, result.stderr) == (0, "")
    streamed, whole = result.stdout.removeprefix("Output: ").split("\n\nWith the prompt: ")
    assert whole == f"A great recipe for Kung Pao chicken is {streamed}\n"
    assert "chicken" in streamed


def test_a_missing_folder_takes_the_error_path(program, tmp_path):
    result = run(program, tmp_path / "missing")
    assert (result.returncode, result.stdout) == (255, "")
    assert result.stderr.startswith("Error: ")
    assert str(tmp_path / "missing") in result.stderr
