"""Calls that GenAI's Python module cannot make, on our library and on GenAI's."""

import pytest

from support import c_calls
from support.fixtures import genai_folder, tiny_checkpoint
from support.genai import on_genai
from support.paths import LIBRARY


@pytest.mark.parametrize("case", c_calls.CASES)
def test_both_libraries_answer_alike(case):
    folder = genai_folder(tiny_checkpoint(), "fp32")
    assert case(c_calls.Library(LIBRARY), folder) == on_genai(c_calls.with_genai, case, folder)
