"""The packages, made from build/release as `./dev package` makes them, outside the checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.command import output_of
from support.fixtures import genai_folder, hub_checkpoint
from support.paths import ROOT


def packages(kind, tmp_path_factory):
    folder = tmp_path_factory.mktemp(kind)
    subprocess.run([sys.executable, ROOT / "tools/package.py", "--out", folder, kind], check=True)
    return folder


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    [file] = packages("archive", tmp_path_factory).iterdir()
    return file


@pytest.fixture(scope="session")
def nuget_feed(tmp_path_factory):
    return packages("nuget", tmp_path_factory)


@pytest.fixture(scope="session")
def wheels(tmp_path_factory):
    return packages("wheels", tmp_path_factory)


@pytest.fixture(scope="session")
def version():
    return output_of("--version").split()[-1]


@pytest.fixture(scope="session")
def python311():
    return Path(sys.prefix) / "envs/python311/bin/python"


@pytest.fixture(scope="session")
def model():
    return hub_checkpoint()


@pytest.fixture(scope="session")
def graph_model(tmp_path_factory):
    """The same model in a folder that runs on ONNX Runtime."""
    folder = tmp_path_factory.mktemp("graph") / "model"
    shutil.copytree(genai_folder(hub_checkpoint(), "int4"), folder)
    config = json.loads((folder / "genai_config.json").read_text())
    config["model"]["decoder"]["session_options"]["tokenmill.backend"] = "ort"
    (folder / "genai_config.json").write_text(json.dumps(config))
    return folder
