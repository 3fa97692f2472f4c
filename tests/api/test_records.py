"""What programs may use, beside the record of it in this folder."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

import tokenmill
from support.dotnet import compile_program, program_output
from support.header_members import header_members
from support.paths import LIBRARY, ROOT
from support.python_members import python_members

HERE = Path(__file__).parent
FUNCTION = re.compile(r"\w+: [^(]*\((?!\*)")  # and not a typedef of a pointer to one


def recorded(language):
    return set((HERE / f"{language}.txt").read_text().splitlines())


@pytest.fixture
def compare(request):
    def check(language, present):
        if request.config.getoption("--record", False):
            lines = sorted(recorded(language) | present)
            (HERE / f"{language}.txt").write_text("".join(f"{line}\n" for line in lines))
        gone, new = (
            "\n".join(sorted(lines))
            for lines in (recorded(language) - present, present - recorded(language))
        )
        assert not gone, f"Programs may use these, which have gone or changed:\n{gone}"
        assert not new, f"`./dev test tests/api --record` adds these to {language}.txt:\n{new}"

    return check


@pytest.fixture(scope="module")
def headers():
    return {standard: header_members(ROOT / "include", standard) for standard in (17, 20)}


def test_c(compare, headers):
    command = ["nm", "--dynamic", "--defined-only", "--format=just-symbols", LIBRARY]
    exported = set(subprocess.check_output(command, text=True).split())
    declared, _ = headers[17]
    missing = {
        line for line in declared if FUNCTION.match(line) and line.split(":")[0] not in exported
    }
    compare("c", declared - missing)


def test_cpp(compare, headers):
    (_, old), (_, new) = headers[17], headers[20]
    only = {f"{line} (C++17)" for line in old - new} | {f"{line} (C++20)" for line in new - old}
    compare("cpp", old & new | only)


def test_csharp(compare, tmp_path):
    program = compile_program([HERE / "Members.cs"], tmp_path)
    compare("csharp", set(program_output(program).splitlines()))


def test_python(compare):
    compare("python", python_members(tokenmill))


def test_a_changed_header_is_noticed(headers, tmp_path):
    changes = {
        "OgaSetCurrentGpuDeviceId(int ": "OgaSetCurrentGpuDeviceId(long ",
        "  OgaElementType_complex128,\n": "  OgaElementType_complex128,\n  OgaElementType_new,\n",
        "  void ClearProviders()": " private:\n  void ClearProviders()",
        "  void AppendProvider(": " public:\n  void AppendProvider(",
    }
    for header in shutil.copytree(ROOT / "include", tmp_path / "include").iterdir():
        text = header.read_text()
        for old, new in changes.items():
            text = text.replace(old, new)
        header.write_text(text)
    c, cpp = header_members(tmp_path / "include", 17)
    assert headers[17][0] - c == {
        "OgaSetCurrentGpuDeviceId: OgaResult *(int)",
        "OgaElementType_bfloat16 = 16",
    }
    assert headers[17][1] - cpp == {"OgaConfig::ClearProviders: void ()"}


def test_a_changed_class_is_noticed(monkeypatch):
    before = python_members(tokenmill)
    monkeypatch.delattr(tokenmill.Config, "clear_providers")
    monkeypatch.setattr(tokenmill.Adapters, "unload", lambda self, name, force, /: None)
    monkeypatch.setattr(tokenmill.Chat, "history", property(tokenmill.Chat.history.fget))
    assert before - python_members(tokenmill) == {
        "Config.clear_providers(self)",
        "Adapters.unload(self, name, /)",
        "Chat.history: set",
    }
