import json
import shutil
import sys
from pathlib import Path

import pytest

from support.command import output_of
from support.fixtures import genai_folder, hub_checkpoint
from support.packages import packages


@pytest.fixture(scope="session")
def archive():
    [file] = packages("archive").iterdir()
    return file


@pytest.fixture(scope="session")
def nuget_feed():
    return packages("nuget")


@pytest.fixture(scope="session")
def wheels():
    return packages("wheels")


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
