"""Each target on its seeds, and on changes to them from a fixed seed. `./dev fuzz` goes further."""

import subprocess

import pytest
from fuzz.targets import TARGETS

from support.paths import BUILD

RUNS = 2000


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.name)
def test_no_input_is_a_finding(target, tmp_path):
    # A child's peak of memory starts at its parent's, which here may be past the limit.
    command = [*target.command(BUILD, tmp_path), "-seed=1", f"-runs={RUNS}", "-rss_limit_mb=0"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert result.returncode == 0, result.stderr[-4000:]
    assert f"Done {RUNS} runs" in result.stderr
