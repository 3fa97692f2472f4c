"""The wheels, installed into scratch environments and run with no variable of ours set."""

import importlib.metadata
import subprocess
import sys
import zipfile

import pytest

from support.fixtures import tiny_checkpoint
from support.images import scene

CHAT = """
import sys, tokenmill
print(tokenmill.Chat(sys.argv[1], max_new_tokens=12).send("What is the capital of France?").read())
"""
# Written for GenAI 0.5, with annotations that name what Tokenmill lacks.
OLD_SCRIPT = """
import sys
import onnxruntime_genai as og
from onnxruntime_genai.onnxruntime_genai import Model

def describe(engine: og.Engine | None) -> og.NamedTensors: ...

model = Model(sys.argv[1])
tokenizer = og.Tokenizer(model)
params = og.GeneratorParams(model)
params.set_search_options(max_length=12)
params.input_ids = tokenizer.encode_batch(["The capital of France is"])
print(og.__version__, tokenizer.decode_batch(model.generate(params)))
"""
WHOSE_MODULE = "import onnxruntime_genai as og; print(og.Model.__module__.split('.')[0])"
# GenAI's own code stays off the network.
FOR_GENAI = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_OFFLINE": "1"}


class Environment:
    def __init__(self, python, folder, *options):
        self.folder = folder / "é venv"
        self.empty = folder / "empty"
        self.empty.mkdir()
        subprocess.run([python, "-m", "venv", "--without-pip", *options, self.folder], check=True)

    def pip(self, *arguments):
        python = self.folder / "bin/python"
        command = [sys.executable, "-m", "pip", "--quiet", "--python", python, *arguments]
        subprocess.run(command, check=True)

    def run(self, program, *arguments, **variables):
        command = [self.folder / "bin" / program, *arguments]
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        return subprocess.run(command, env=variables, cwd=self.empty, **options)

    def output(self, *command, **variables):
        result = self.run(*command, **variables)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    def error(self, script, *arguments):
        return self.run("python", "-c", script, *arguments).stderr.splitlines()[-1]

    def files(self):
        return {path for path in self.folder.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def ours(wheels):
    [main], [shim] = wheels.glob("tokenmill-*.whl"), wheels.glob("tokenmill_genai-*.whl")
    return main, shim


@pytest.fixture(scope="module")
def genai_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("genai")
    wanted = f"onnxruntime-genai=={importlib.metadata.version('onnxruntime-genai')}"
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "-d", folder]
    subprocess.run([*command, wanted], check=True)
    [wheel] = folder.iterdir()
    return wheel


@pytest.fixture(scope="module")
def alone(python311, ours, tmp_path_factory):
    """The oldest Python, with our wheels and what they ask for."""
    environment = Environment(python311, tmp_path_factory.mktemp("alone"))
    environment.pip("install", "--no-compile", *ours)
    return environment


@pytest.fixture
def crowded(tmp_path):
    """Our own Python, which sees NumPy, ONNX Runtime, PyTorch and a GenAI further down its path."""
    return Environment(sys.executable, tmp_path, "--system-site-packages")


def test_chat_and_the_command_generate(alone, model, version):
    assert "Paris" in alone.output("python", "-c", CHAT, model)
    assert alone.output("tokenmill", "--version") == f"tokenmill {version}\n"
    question = ["--max-tokens", "12", "What is the capital of France?"]
    assert "Paris" in alone.run("tokenmill", "run", "-m", model, *question).stdout


def test_a_script_for_genai_runs_without_genai(alone, model):
    assert alone.output("python", "-c", OLD_SCRIPT, model).startswith("0.18.0 ['The capital of")


def test_media_decodes_and_text_needs_no_plugin(alone, model, tmp_path):
    scene().save(tmp_path / "photo.webp")
    script = "import sys, tokenmill; print(tokenmill.Images.open(sys.argv[1]))"
    assert "Images" in alone.output("python", "-c", script, tmp_path / "photo.webp")
    [plugin] = alone.folder.glob("lib/*/site-packages/tokenmill/lib/libtokenmill-media.so")
    moved = plugin.rename(tmp_path / plugin.name)
    try:
        assert "need the media plug-in" in alone.error(script, tmp_path / "photo.webp")
        assert "Paris" in alone.output("python", "-c", CHAT, model)
    finally:
        moved.rename(plugin)


def test_what_is_missing_is_named(alone, graph_model):
    assert "Python package onnxruntime" in alone.error(CHAT, graph_model)
    assert "onnxruntime_genai.models" in alone.error("import onnxruntime_genai.models")
    assert "MtpGenerator is not supported" in alone.error(
        "import onnxruntime_genai as og; og.MtpGenerator(0)"
    )


def test_the_package_is_typed_and_the_wheels_share_no_file(ours, genai_wheel):
    main, shim, theirs = (set(zipfile.ZipFile(wheel).namelist()) for wheel in (*ours, genai_wheel))
    assert {"tokenmill/py.typed", "tokenmill/_core.pyi"} <= main
    assert not (main & shim or (main | shim) & theirs)


@pytest.mark.parametrize("genai_first", [True, False])
def test_the_import_is_taken_over_in_either_order_and_given_back(
    crowded, ours, genai_wheel, genai_first
):
    before = crowded.files()
    for wheels in ([genai_wheel], ours) if genai_first else (ours, [genai_wheel]):
        crowded.pip("install", "--no-deps", "--no-compile", "--ignore-installed", *wheels)
    assert crowded.output("python", "-c", WHOSE_MODULE, **FOR_GENAI) == "tokenmill\n"
    if genai_first:
        crowded.pip("uninstall", "--yes", "tokenmill-genai", "tokenmill")
        assert crowded.output("python", "-c", WHOSE_MODULE, **FOR_GENAI) == "onnxruntime_genai\n"
        crowded.pip("uninstall", "--yes", "onnxruntime-genai")
    else:
        crowded.pip("uninstall", "--yes", "onnxruntime-genai")
        assert crowded.output("python", "-c", WHOSE_MODULE, **FOR_GENAI) == "tokenmill\n"
        crowded.pip("uninstall", "--yes", "tokenmill-genai", "tokenmill")
    assert crowded.files() == before


def test_genais_builder_and_an_installed_onnx_runtime_are_found(crowded, ours, graph_model):
    crowded.pip("install", "--no-deps", "--no-compile", *ours)
    assert "Paris" in crowded.output("python", "-c", CHAT, graph_model)
    assert "ONNX Runtime" in crowded.output("tokenmill", "inspect", graph_model)

    options = ["-i", tiny_checkpoint(), "-o", "built", "-p", "fp32", "-e", "cpu"]
    options += ["--extra_options", "hf_token=false"]
    result = crowded.run("python", "-m", "onnxruntime_genai.models.builder", *options, **FOR_GENAI)
    assert result.returncode == 0, result.stderr[-3000:]
    assert "The capital of France is" in crowded.output("python", "-c", OLD_SCRIPT, "built")
