"""What needs a process of its own: importing, exiting and the command."""

import shutil

import pytest

import tokenmill
from support.python_process import PACKAGES, printed_by, python
from support.toy_graphs import Toy

RUN_A_TOKEN = """
import sys, tokenmill
model = tokenmill.Model(sys.argv[1])
generator = tokenmill.Generator(model, tokenmill.GeneratorParams(model))
generator.append_tokens([3, 4])
"""
USE_THE_OTHERS = """
import sys, torch, onnxruntime
assert torch.ones(2).sum() == 2
assert onnxruntime.InferenceSession(sys.argv[1] + "/model.onnx").get_inputs()
"""


def test_onnx_runtime_is_found_without_importing_its_package(tmp_path):
    script = f"""{RUN_A_TOKEN}
import os
print(os.environ["ORT_LIB_PATH"], "onnxruntime" in sys.modules, "huggingface_hub" in sys.modules)
"""
    library, *imported = printed_by(script, Toy().save(tmp_path)).split()
    assert "/onnxruntime/capi/libonnxruntime.so" in library
    assert imported == ["False", "False"]


def test_the_users_choice_of_onnx_runtime_stands(tmp_path):
    result = python("-c", RUN_A_TOKEN, Toy().save(tmp_path), ORT_LIB_PATH="/no/such.so")
    assert 'ORT_LIB_PATH is "/no/such.so"' in result.stderr.splitlines()[-1]


@pytest.mark.parametrize("parts", [(RUN_A_TOKEN, USE_THE_OTHERS), (USE_THE_OTHERS, RUN_A_TOKEN)])
def test_it_works_before_or_after_torch_and_onnxruntime(tmp_path, parts):
    script = "".join(parts) + "generator.generate_next_token(); print(generator.token_count())"
    assert printed_by(script, Toy().save(tmp_path)) == "3\n"


def test_a_library_that_cannot_load_is_named(tmp_path):
    package = shutil.copytree(PACKAGES / "tokenmill", tmp_path / "tokenmill", symlinks=True)
    (module,) = package.glob("_core*.so")
    module.write_bytes(module.read_bytes().replace(b"libtokenmill.so", b"libtokenmiss.so"))
    error = python("-c", "import tokenmill", PYTHONPATH=tmp_path).stderr.splitlines()[-1]
    assert error.startswith("ImportError: Tokenmill's native library could not be loaded")
    assert "libtokenmiss.so" in error


def test_exit_is_clean_with_objects_leaked_and_daemon_threads_generating(folder):
    script = f"""{RUN_A_TOKEN}
import ctypes, threading
ctypes.pythonapi.Py_IncRef(ctypes.py_object(generator))
tokenmill.set_log_options(enabled=True, generate_next_token=True)
tokenmill.set_log_callback(lambda line: generator)
running = threading.Barrier(4)

def work():
    own = tokenmill.Generator(model, tokenmill.GeneratorParams(model))
    running.wait()
    while True:
        own.rewind_to(0)
        own.append_tokens([3, 4])
        own.generate_next_token()
        own.generate_next_token()

class Lingers:  # gives the threads time to ask for the GIL once the interpreter is ending
    def __del__(self, sleep=__import__("time").sleep):
        sleep(0.2)

sys.lingers = Lingers()
for _ in range(3):
    threading.Thread(target=work, daemon=True).start()
running.wait()
"""
    assert printed_by(script, folder) == ""


def test_the_module_runs_the_command(folder):
    assert python("-m", "tokenmill", "--version").stdout == f"tokenmill {tokenmill.__version__}\n"
    result = python("-m", "tokenmill", "inspect", folder / "pas là")
    assert result.returncode == 1
    assert "pas là" in result.stderr


def test_the_stub_is_what_nanobind_writes(tmp_path):
    """To renew the stub, run this command with `-o bindings/python/tokenmill/_core.pyi`."""
    python("-m", "nanobind.stubgen", "-m", "tokenmill._core", "-o", tmp_path / "_core.pyi")
    assert (PACKAGES / "tokenmill/_core.pyi").read_text() == (tmp_path / "_core.pyi").read_text()


def test_a_slow_load_has_a_bar_only_on_a_terminal(folder):
    # The load is held back until the bar has appeared, or would have.
    script = """
import io, sys, threading, tokenmill
from tokenmill import _core, _progress

class Screen(io.StringIO):
    def isatty(self):
        return sys.argv[2] == "terminal"
    def write(self, text):
        for mark, event in marks.items():
            if mark in text:
                event.set()
        return len(text)

def slowly(config, progress, load=_core.Model):
    started = progress is not None and marks["Loading   0%"].wait(60)
    model = load(config, progress)
    print(started and marks["Loading 100%"].wait(60))
    return model

marks = {"Loading   0%": threading.Event(), "Loading 100%": threading.Event()}
sys.stderr, _core.Model, _progress._SLOW_SECONDS = Screen(), slowly, 0
tokenmill.Model(sys.argv[1])
"""
    assert printed_by(script, folder, "terminal") == "True\n"
    assert printed_by(script, folder, "pipe") == "False\n"
