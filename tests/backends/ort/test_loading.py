"""Which backend a model gets, which ONNX Runtime is loaded, and what that is told."""

import json
import shutil
import subprocess
import sys

import torch  # noqa: F401  # isort: skip (it needs a newer C++ library than GenAI would load)

import numpy as np
import onnx
import onnxruntime_genai as og
import pytest

from support.command import environment, output_of, tokenmill
from support.decoding import fresh_outputs, open_model, start
from support.fixtures import genai_folder, tiny_checkpoint
from support.paths import BUILD, LIBRARY
from support.toy_graphs import Toy

RUNTIME = LIBRARY.with_name("libonnxruntime.so").resolve()
SPY = {"ORT_LIB_PATH": BUILD / "tests" / "libspy_runtime.so", "SPY_REAL_RUNTIME": RUNTIME}
# Without GenAI's module, which loads ONNX Runtime itself.
CREATE_MODEL = """
import ctypes, sys
library = ctypes.CDLL(sys.argv[1])
library.OgaCreateModel.restype = ctypes.c_void_p
library.OgaResultGetError.restype = ctypes.c_char_p
model, device = ctypes.c_void_p(), ctypes.c_char_p()
result = library.OgaCreateModel(sys.argv[2].encode(), ctypes.byref(model))
if result:
    print(library.OgaResultGetError(ctypes.c_void_p(result)).decode())
else:
    library.OgaModelGetDeviceType(model, ctypes.byref(device))
    runtimes = {line.split()[-1] for line in open("/proc/self/maps") if "libonnxruntime.so" in line}
    print(device.value.decode(), *runtimes)
    assert not hasattr(ctypes.CDLL(None), "OrtGetApiBase")
"""


@pytest.fixture
def toy(tmp_path):
    return Toy().save(tmp_path / "toy")


@pytest.fixture
def llama():
    return genai_folder(tiny_checkpoint(), "fp32")


def with_options(folder, session_options, **decoder):
    path = folder / "genai_config.json"
    config = json.loads(path.read_text())
    config["model"]["decoder"].update(session_options=session_options, **decoder)
    path.write_text(json.dumps(config))
    return folder


def create_model(folder, library=LIBRARY, **variables):
    """The error, or else the model's device and the ONNX Runtime that the process then has."""
    command = [sys.executable, "-c", CREATE_MODEL, library, folder]
    variables = environment(**{"ORT_LIB_PATH": "", "LD_LIBRARY_PATH": "", **variables})
    return subprocess.check_output(command, env=variables, text=True).strip()


def inspect(folder, **variables):
    return json.loads(output_of("inspect", folder, "--json", env=environment(**variables)))


def calls_seen(folder, **variables):
    lengths = ["--prompt-tokens", 3, "--new-tokens", 2, "--repeats", 1]
    result = tokenmill(
        "bench",
        "-m",
        folder,
        *lengths,
        env=environment(**SPY, ORT_DISABLE_TELEMETRY="", **variables),
    )
    assert result.returncode == 0, result.stderr
    return [line[5:] for line in result.stderr.splitlines() if line.startswith("spy: ")]


def test_it_is_loaded_only_when_needed(llama, toy):
    assert create_model(llama) == "CPU"
    assert create_model(llama, TOKENMILL_BACKEND="ort") == f"CPU {RUNTIME}"
    assert create_model(toy) == f"CPU {RUNTIME}"


def test_it_is_looked_for_in_order(toy, tmp_path):
    moved = shutil.copy(LIBRARY, tmp_path)
    missing = create_model(toy, moved)
    assert f"Put libonnxruntime.so in {tmp_path}, or set ORT_LIB_PATH" in missing
    assert missing.endswith(f"because {inspect(toy)['reason']}")
    assert create_model(toy, moved, LD_LIBRARY_PATH=LIBRARY.parent) == f"CPU {RUNTIME}"
    assert create_model(toy, moved, ORT_LIB_PATH=RUNTIME) == f"CPU {RUNTIME}"
    assert 'ORT_LIB_PATH is "/absent.so"' in create_model(toy, ORT_LIB_PATH="/absent.so")
    assert "no function OrtGetApiBase" in create_model(toy, ORT_LIB_PATH=LIBRARY)
    assert "0.0-spy, and should be 1.18 or later" in create_model(toy, **SPY, SPY_IS_OLD=1)


def test_inspect_gives_the_backend_and_the_reason(llama, toy):
    described = inspect(toy)
    assert (described["backend"], described["device"]) == ("ort", "CPU")
    assert RUNTIME.name == f"libonnxruntime.so.{described['onnxruntime']}"
    assert "model.onnx" in described["reason"]
    refused = inspect(toy, TOKENMILL_BACKEND="cpu")
    assert (refused["backend"], refused["reason"]) == (None, described["reason"])
    assert inspect(llama, TOKENMILL_BACKEND="ort")["reason"] == 'tokenmill.backend is "ort"'


def test_a_checkpoint_has_no_graph_for_it():
    with pytest.raises(RuntimeError, match="a checkpoint has no graph"):
        open_model(tiny_checkpoint(), {"tokenmill.backend": "ort"})


@pytest.mark.parametrize(
    ("providers", "message"),
    [
        (["CUDAExecutionProvider"], '"cuda" is not available.* has: cpu'),
        (["cpu", "rocm"], '"rocm" is unknown.* has: cpu'),
    ],
)
def test_a_provider_that_it_lacks_is_named(llama, providers, message):
    config = og.Config(str(llama))
    for provider in providers:
        config.append_provider(provider)
    with pytest.raises(RuntimeError, match=message):
        og.Model(config)
    config.clear_providers()
    assert og.Model(config).device_type == "CPU"


def test_the_cpu_provider_refuses_options(llama):
    config = og.Config(str(llama))
    config.set_provider_option("CPU", "use_arena", "1")
    with pytest.raises(RuntimeError, match='"cpu" takes no options, and was given "use_arena"'):
        og.Model(config)


def test_providers_are_added_in_order_with_their_options(toy):
    providers = [
        {"qnn": {"backend_path": "libQnnHtp.so"}},
        {"cpu": {}},
        {"CUDA": {"device_id": "1"}},
    ]
    calls = calls_seen(with_options(toy, {"provider_options": providers}))
    assert calls[-4:-2] == ["QNN backend_path libQnnHtp.so", "append QNN"]
    assert calls[-2:] == ["CUDA device_id 1", "append CUDA"]
    assert inspect(toy, **SPY)["device"] == "QNN"
    assert create_model(toy, **SPY) == f"QNN {RUNTIME}"


def test_every_session_option_is_passed_on(toy):
    passed = {
        "SetIntraOpNumThreads 3": {"intra_op_num_threads": 3},
        "SetInterOpNumThreads 2": {"inter_op_num_threads": 2},
        "DisableCpuMemArena": {"enable_cpu_mem_arena": False},
        "DisableMemPattern": {"enable_mem_pattern": False},
        "SetSessionGraphOptimizationLevel 1": {"graph_optimization_level": "ORT_ENABLE_BASIC"},
        "SetSessionLogId mine": {"log_id": "mine"},
        "SetSessionLogSeverityLevel 4": {"log_severity_level": 4},
        "SetSessionLogVerbosityLevel 5": {"log_verbosity_level": 5},
        "EnableProfiling trace": {"enable_profiling": "trace"},
        f"RegisterCustomOpsLibrary_V2 {toy}/ops.so": {"custom_ops_library": "ops.so"},
        "AddSessionConfigEntry session.a b": {"session.a": "b"},
        "AddSessionConfigEntry session.c d": {"config_entries": {"session.c": "d"}},
        "AddSessionConfigEntry session.disable_quant_qdq 1": {"disable_quant_qdq": True},
        "AddSessionConfigEntry ep.context_embed_mode 0": {"ep_context_embed_mode": "0"},
    }
    options = {key: value for option in passed.values() for key, value in option.items()}
    with_options(toy, options | {"tokenmill.backend": "ort"}, run_options={"run.e": "f"})
    always = ["ORT_DISABLE_TELEMETRY 1", "DisableTelemetryEvents"]
    calls = set(calls_seen(toy, TOKENMILL_TRUST_FOLDERS=1))
    assert calls == {*passed, *always, "AddRunConfigEntry run.e f"}
    withheld = {"EnableProfiling trace", f"RegisterCustomOpsLibrary_V2 {toy}/ops.so"}
    assert set(calls_seen(toy)) == calls - withheld


def test_only_the_program_can_make_it_write_files(toy, tmp_path):
    (out := tmp_path / "out").mkdir()
    options = {
        "enable_profiling": str(out / "profile"),
        "session.collect_node_memory_stats_to_file": str(out / "memory.csv"),
        "session.optimized_model_filepath": str(out / "optimised.onnx"),
    }
    og.Model(str(with_options(toy, options)))
    assert not list(out.iterdir())
    open_model(toy, options)
    assert list(out.glob("profile*.json"))


def test_a_graph_with_custom_operators_is_told_how_to_get_them(toy):
    model = onnx.load(toy / "model.onnx")
    model.graph.node[0].domain = model.opset_import.add(domain="mine", version=1).domain
    onnx.save(model, toy / "model.onnx")
    with pytest.raises(RuntimeError, match="custom_ops_library is loaded only from an overlay"):
        og.Model(str(with_options(toy, {"custom_ops_library": "ops.so"})))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"graph_optimization_level": "max"}, '"max", and should be ORT_DISABLE_ALL'),
        ({"custom_ops_library": "../ops.so"}, '"../ops.so" leaves'),
        ({"custom_ops_library": "absent.so"}, "absent.so"),
        ({"intra_op_num_threads": 10**9}, "intra_op_num_threads is 1000000000"),
    ],
)
def test_a_bad_session_option_is_named(toy, options, message, monkeypatch):
    monkeypatch.setenv("TOKENMILL_TRUST_FOLDERS", "true")
    with pytest.raises(RuntimeError, match=message):
        og.Model(str(with_options(toy, options)))


@pytest.mark.parametrize("names", [["model.onnx"], ["weights"], ["model.onnx", "weights"]])
def test_files_in_memory_are_needed_only_until_the_model_exists(toy, names):
    expected = fresh_outputs(toy, [[1, 2, 3]])[0]
    graph = toy / "model.onnx"
    onnx.save(onnx.load(graph), graph, save_as_external_data=True, location="weights")
    config = og.Config(str(toy))
    files = {name: bytearray((toy / name).read_bytes()) for name in names}
    for name, data in files.items():
        config.add_model_data(name, data)
        (toy / name).unlink()
    model = og.Model(config)
    for data in files.values():
        data[:] = bytes(len(data))
    generator = start(model)
    generator.append_tokens(np.array([1, 2, 3], np.int32))
    np.testing.assert_allclose(generator.get_logits(), expected, atol=1e-5)
