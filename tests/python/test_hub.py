"""Hub names, through huggingface_hub and a mock of the hub."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

import pytest
import safetensors.numpy

from support.command import TIMEOUT, environment, output_of, read_until, started
from support.fixtures import genai_folder, tiny_checkpoint
from support.mock_hub import REPOSITORY, Handler, MockHub, drop_after, etag, held_until, refuse
from support.python_process import python
from support.scripted_model import scripted_model
from support.whisper import random_whisper

WEIGHTS = "model.safetensors"
UNNEEDED = {"README.md": b"text", "pytorch_model.bin": b"weights", "other/model.onnx": b"graph"}
OPEN = """
import sys, tokenmill
for name in sys.argv[2:]:
    try:
        print(type(getattr(tokenmill, sys.argv[1])(name)).__name__)
    except RuntimeError as error:
        print(error)
"""


class ClientHandler(Handler):
    """Adds what huggingface_hub asks for and our command does not."""

    def do_GET(self):
        for route in ("tree", "resolve"):
            self.path = self.path.replace(f"/{route}/main", f"/{route}/{self.server.commit}")
        super().do_GET()

    def do_HEAD(self):
        hub, file = self.server, unquote(self.path.split("/", 5)[-1])
        hub.heads.append(file)
        headers = {"X-Repo-Commit": hub.commit}
        if hub.faults.get("head"):
            hub.faults["head"].pop(0)(self)
        elif file in hub.files:
            self.begin(200, len(hub.files[file]), ETag=etag(hub.files[file]), **headers)
        else:
            self.begin(404, 0, **headers, **{"X-Error-Code": "EntryNotFound"})


@pytest.fixture
def hub():
    with MockHub() as server:
        server.RequestHandlerClass, server.heads = ClientHandler, []
        yield server


@pytest.fixture
def variables(hub, tmp_path):
    return {"HF_HOME": tmp_path / "hömé", "HF_ENDPOINT": hub.url, "HF_HUB_OFFLINE": "0"}


@pytest.fixture
def opened(hub, variables, tmp_path):
    def run(kind, *names, **changes):
        hub.requests.clear()
        hub.heads.clear()
        result = python("-c", OPEN, kind, *names, cwd=tmp_path, **variables | changes)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


def files_of(folder, prefix=""):
    return {prefix + file.name: file.read_bytes() for file in folder.iterdir()}


def test_only_needed_files_are_downloaded_and_only_once(hub, opened, variables, tmp_path):
    model = files_of(scripted_model(tmp_path / "source", ["Hi"]))
    model["shard[1].safetensors"] = weights = model.pop("model.safetensors")
    index = {"weight_map": dict.fromkeys(safetensors.numpy.load(weights), "shard[1].safetensors")}
    model["model.safetensors.index.json"] = json.dumps(index).encode()
    hub.files = model | UNNEEDED
    assert opened("Tokenizer", REPOSITORY) == "Tokenizer\n"
    first = hub.downloads()
    assert set(first) == {"config.json", "tokenizer.json", "tokenizer_config.json"}
    assert opened("Model", REPOSITORY) == "Model\n"
    assert sorted(first + hub.downloads()) == sorted(model)
    assert opened("Model", REPOSITORY) == "Model\n"
    assert "llama" in output_of("inspect", REPOSITORY, env=environment(**variables))
    assert (hub.requests, hub.heads) == ([], [])


def test_a_subfolder_brings_its_graphs_external_data_and_absent_files_are_remembered(
    hub, opened, folder
):
    model = files_of(folder, "cpu/fp32/")
    del model["cpu/fp32/chat_template.jinja"]
    hub.files = model | UNNEEDED | {"cpu/fp32/model.onnx.data.old": b"weights"}
    assert "name one:\n  org/model/cpu/fp32\n" in opened("Model", REPOSITORY)
    assert opened("Model", f"{REPOSITORY}/cpu/fp32") == "Model\n"
    assert sorted(hub.downloads()) == sorted(model)
    assert opened("Model", f"{REPOSITORY}/cpu/fp32/") == "Model\n"
    assert (hub.requests, hub.heads) == ([], [])


def test_a_whisper_folder_brings_both_graphs_and_its_processor(hub, opened):
    model = files_of(genai_folder(random_whisper(), "fp32"))
    hub.files = model | UNNEEDED
    assert opened("Model", REPOSITORY) == "Model\n"
    assert sorted(hub.downloads()) == sorted(model)
    assert {"encoder.onnx.data", "audio_processor_config.json"} < set(model)


def test_offline_a_cache_that_may_lack_files_is_used(hub, opened, variables):
    hub.files = files_of(tiny_checkpoint())
    fetched = ["config.json", "model.safetensors"]
    output_of("pull", REPOSITORY, *fetched, env=environment(**variables))
    here, missing = opened("Model", REPOSITORY, "org/other", HF_HUB_OFFLINE="1").splitlines()[:2]
    assert here == "Model"
    assert missing.startswith('there is no folder "org/other", and no such model could be down')
    assert opened("Tokenizer", REPOSITORY) == "Tokenizer\n"
    assert "tokenizer.json" in hub.downloads()


def test_a_config_cannot_name_a_file_outside_its_folder(hub, opened):
    config = {"model": {"decoder": {"filename": "../other/model.onnx"}}}
    hub.files = {"a/genai_config.json": json.dumps(config).encode(), **UNNEEDED}
    assert "lacks the file '../other/model.onnx'" in opened("Model", f"{REPOSITORY}/a")
    assert hub.downloads() == ["a/genai_config.json"]


def test_a_mistyped_path_is_not_sent_to_the_hub(hub, opened, tmp_path):
    (tmp_path / "models").mkdir()
    names = ["models/phi", "./org/model", "/org/model", "org/model/../x", "model"]
    for name, error in zip(names, opened("Model", *names).splitlines(), strict=True):
        assert name in error
    assert (hub.requests, hub.heads) == ([], [])


@pytest.fixture
def model_on_the_hub(hub, tmp_path):
    hub.files = files_of(scripted_model(tmp_path / "source", ["Hi"]))


@pytest.mark.usefixtures("model_on_the_hub")
def test_a_download_survives_a_dropped_connection_and_429s(hub, variables):
    hub.faults = {subject: [refuse(429)] for subject in ("tree", "head", "revision")}
    hub.faults[WEIGHTS] = [refuse(429), drop_after(10_000)]
    impatient = "import time; time.sleep = lambda seconds: None" + OPEN
    assert python("-c", impatient, "Model", REPOSITORY, **variables).stdout == "Model\n"
    assert hub.downloads().count(WEIGHTS) == 3


@pytest.mark.usefixtures("model_on_the_hub")
def test_a_full_disk_is_reported_and_leaves_nothing_that_counts(opened, variables):
    limited = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (99_999, 99_999))" + OPEN
    error = python("-c", limited, "Model", REPOSITORY, **variables).stdout
    assert REPOSITORY in error and "File too large" in error
    assert opened("Model", REPOSITORY) == "Model\n"


@pytest.mark.usefixtures("model_on_the_hub")
def test_two_programs_and_the_command_pull_at_once(hub, variables):
    go = threading.Event()
    hub.faults[WEIGHTS] = [held_until(go)]
    deadline = time.monotonic() + TIMEOUT

    def open_model():
        return python("-c", OPEN, "Model", REPOSITORY, **variables).stdout

    with ThreadPoolExecutor() as pool:
        programs = [pool.submit(open_model) for _ in range(2)]
        while hub.heads.count(WEIGHTS) < 2 or WEIGHTS not in hub.downloads():
            assert time.monotonic() < deadline
            time.sleep(0.01)
        with started("pull", REPOSITORY, env=environment(**variables)) as command:
            read_until(command.stderr.fileno(), f"that is downloading {WEIGHTS}".encode())
            go.set()
            assert command.wait(TIMEOUT) == 0
        assert [program.result() for program in programs] == ["Model\n"] * 2
    assert hub.downloads().count(WEIGHTS) == 1
