"""Our classes beside those of GenAI's wheel, on the same lines of Python."""

import re

import onnxruntime_genai
import pytest

import tokenmill
from support.genai import on_genai
from support.python_probes import PROBES, members, outcomes

# What needs a part of the C ABI that fails as "not supported".
NOT_SUPPORTED = re.compile(r"^(Streaming|Mtp)|package_ep|streaming_processor")


@pytest.mark.parametrize("group", PROBES)
def test_values_types_and_exceptions_are_equal(folder, group):
    theirs = on_genai(outcomes, "onnxruntime_genai", str(folder), group)
    assert outcomes("tokenmill", str(folder), group) == theirs


def test_no_member_is_missing_that_the_library_supports():
    missing = on_genai(members, "onnxruntime_genai") - members("tokenmill")
    assert "MtpGenerator.is_done" in missing
    assert [name for name in missing if not NOT_SUPPORTED.search(name)] == []


def test_speculation_has_the_names_and_types_that_genais_module_reads(folder):
    seen = []
    for module in (onnxruntime_genai, tokenmill):
        model = module.Model(str(folder))
        params = module.GeneratorParams(model)
        params.set_speculative_options(ngram_size=3, cooldown=True)
        stats = module.Generator(model, params).get_speculative_stats()
        typed = {name: (type(value), value) for name, value in stats.items()}
        seen.append((params.get_speculative_options(), typed))
    assert seen[1] == seen[0]
