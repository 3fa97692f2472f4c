"""Replicas on Ray Serve."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.paths import BUILD, ROOT
from tokenmill.ray import app


def test_prefixes_keep_their_replica_and_the_service_outlives_one(scripted):
    paths = f"{ROOT / 'tests'}:{BUILD / 'python'}"
    env = os.environ | {"RAY_USAGE_STATS_ENABLED": "0", "PYTHONPATH": paths}
    # With process ids of its own too, so that nothing of Ray's outlives it.
    isolated = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
    with tempfile.TemporaryDirectory() as scratch:  # short, since Ray's sockets go there
        job = [sys.executable, "-m", "support.ray_job", scripted, scratch]
        subprocess.run([*isolated, *job], env=env, check=True, timeout=300)
        seen = json.loads(Path(scratch, "seen.json").read_text())
    assert seen["models"] == ["test"]
    assert (seen["first"], seen["later"]) == ([0] * 10, [64] * 10)
    assert set(seen["outcomes"]) <= {"length", "stream: replica_lost"}
    assert seen["outcomes"].count("length") >= 24
    assert seen["servers"] == [2, 2, 1]
    assert seen["after"] == ["One, 二, three."] * 6


def test_a_wrong_argument_is_named():
    with pytest.raises(ValueError, match="'replica'"):
        app({"model": "a", "replica": 2})
    with pytest.raises(ValueError, match="'model' is required"):
        app({})
