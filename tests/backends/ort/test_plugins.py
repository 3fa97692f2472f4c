"""Providers that come as libraries, and the filters that choose among their devices."""

import ctypes
import json
import re
import textwrap

import pytest

import tokenmill
from support.paths import BUILD, LIBRARY, ROOT
from support.plugin_trials import PLUGIN
from support.python_process import PACKAGES, python
from support.toy_graphs import Toy

BIG = 4_000_000_000  # the id of the library's third device


def setting(provider, **values):
    return [[f"set_decoder_provider_options_hardware_{k}", provider, v] for k, v in values.items()]


def clearing(provider, *keys):
    return [[f"clear_decoder_provider_options_hardware_{key}", provider] for key in keys]


def overlay(provider, **filters):
    session = {"provider_options": [{provider: {"device_filtering_options": filters}}]}
    return json.dumps({"model": {"decoder": {"session_options": session}}})


def trial(*calls, provider="Test", library="Test"):
    return [library, [["append_provider", provider], *calls]]


def on_openvino(*calls):
    return trial(*calls, provider="openvino", library="OpenVINOExecutionProvider")


ALL = setting("Test", device_type="NPU", vendor_id=1, device_id=20)
TRIALS = [
    trial(),
    trial(["set_provider_option", "Test", "mode", "fast"]),
    *(trial(*setting("Test", device_type=kind)) for kind in ["NPU", "gpu", "CPU", "TPU", ""]),
    trial(*setting("Test", device_id=BIG)),
    trial(*setting("Test", vendor_id=1)),
    trial(*setting("Test", vendor_id=2, device_id=10)),
    trial(*ALL),
    trial(*ALL, *clearing("Test", "device_id", "device_type")),
    trial(*ALL, *clearing("Test", "device_id", "vendor_id")),
    ["Test", ALL],
    trial(["overlay", overlay("Test", hardware_device_id=BIG)]),
    trial(["overlay", overlay("Test", hardware_device_id="20")]),
    trial(["overlay", overlay("Test", hardware_device_id=-1)]),
    trial(["overlay", overlay("Test", colour="red")]),
    trial(*setting("Test", vendor_id=1), ["overlay", overlay("Test", hardware_device_type="NPU")]),
    trial(*setting("qnn", device_type="NPU"), provider="qnn", library="QNNExecutionProvider"),
    on_openvino(),
    on_openvino(*setting("openvino", device_type="NPU")),
    on_openvino(["set_provider_option", "openvino", "device_type", "NPU.1"]),
]


@pytest.fixture
def toy(tmp_path):
    return Toy().save(tmp_path / "toy")


@pytest.fixture
def config(toy):
    config = tokenmill.Config(toy)
    config.append_provider("Test")
    return config


@pytest.fixture
def registered():
    tokenmill.register_execution_provider_library("Test", PLUGIN)
    yield
    tokenmill.unregister_execution_provider_library("Test")


def test_the_library_gets_the_devices_and_options_that_genai_gives_it(toy):
    def outcomes(module):
        arguments = ["-m", "support.plugin_trials", module, toy, json.dumps(TRIALS)]
        result = python(*arguments, PYTHONPATH=f"{PACKAGES}:{ROOT / 'tests'}")
        assert result.returncode == 0, result.stderr
        return re.findall(r"(?:plug-in:.*\n)?(?:token \d+|refused)", result.stdout)

    ours = outcomes("tokenmill")
    assert len(ours) == len(TRIALS)
    assert ours[1].startswith(f"plug-in: mode=fast 10 20 {BIG}\ntoken")
    assert ours == outcomes("onnxruntime_genai")


def test_a_filter_in_the_config_file_counts(toy, registered, capfd):
    settings = json.loads((toy / "genai_config.json").read_text())
    filtering = json.loads(overlay("TestExecutionProvider", hardware_vendor_id=2))
    settings["model"]["decoder"] |= filtering["model"]["decoder"]
    (toy / "genai_config.json").write_text(json.dumps(settings))
    tokenmill.Model(toy)
    assert capfd.readouterr().out == f"plug-in: {BIG}\n"


def test_a_filter_that_nothing_fits_lists_the_devices(config, registered):
    config.set_decoder_provider_options_hardware_device_id("Test", 7)
    first = r"\[hardware_device_type GPU, hardware_vendor_id 1, hardware_device_id 10"
    with pytest.raises(RuntimeError, match=f"no device with hardware_device_id 7. It has: {first}"):
        tokenmill.Model(config)


def test_a_library_stays_while_a_model_uses_it(config, toy):
    tokenmill.register_execution_provider_library("Test", PLUGIN)
    model, bystander = tokenmill.Model(config), tokenmill.Model(toy)
    generator = tokenmill.Generator(model, tokenmill.GeneratorParams(model))
    del model
    with pytest.raises(RuntimeError, match='"Test" stays registered, as a model still uses it'):
        tokenmill.unregister_execution_provider_library("Test")
    generator.append_tokens([1, 2, 3])
    del generator
    tokenmill.unregister_execution_provider_library("Test")
    assert bystander.device_type == "CPU"
    with pytest.raises(RuntimeError, match='"test" is unknown'):
        tokenmill.Model(config)


def test_a_name_is_registered_once(registered):
    with pytest.raises(RuntimeError, match="already registered"):
        tokenmill.register_execution_provider_library("Test", PLUGIN)
    with pytest.raises(RuntimeError, match="Other was not registered"):
        tokenmill.unregister_execution_provider_library("Other")


def test_a_failure_that_c_cannot_report_is_told_with_the_models(config, tmp_path):
    library = ctypes.CDLL(str(LIBRARY))
    library.OgaRegisterExecutionProviderLibrary(b"Test", bytes(tmp_path / "absent.so"))
    with pytest.raises(RuntimeError, match=r'"Test" could not be registered.*absent\.so'):
        tokenmill.Model(config)
    library.OgaRegisterExecutionProviderLibrary(b"Test", bytes(PLUGIN))
    tokenmill.Model(config)
    library.OgaUnregisterExecutionProviderLibrary(b"Test")
    with pytest.raises(RuntimeError, match=r"name another build\. The model needs"):
        tokenmill.Model(config)


def test_an_old_runtime_is_named():
    script = """
        import tokenmill
        try:
            tokenmill.register_execution_provider_library("Test", "test.so")
        except RuntimeError as error:
            print(error)
    """
    real = LIBRARY.with_name("libonnxruntime.so")
    spy = {"ORT_LIB_PATH": BUILD / "tests" / "libspy_runtime.so", "SPY_REAL_RUNTIME": real}
    printed = python("-c", textwrap.dedent(script), **spy).stdout
    assert "need ONNX Runtime 1.22 or later, and this is 0.0-spy" in printed
