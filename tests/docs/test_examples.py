"""Runs the blocks of each page in order, in a folder of stand-ins. Nothing leaves loopback."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys

import pytest

import tokenmill
from support import dotnet, mock_hub, smolvlm, stand_ins
from support.block_programs import cpp_program, csharp_program
from support.command import TIMEOUT, environment, read_until
from support.manual import PAGES, blocks_in, blocks_of
from support.paths import BUILD, COMMAND, ROOT
from support.scripted_model import scripted_model

# The only commands that do not run here, and why.
NOT_RUN = {
    r"\./dev (test|lint|format)\b": "CI runs these, and so this test",
    r"\./dev (build --cuda|gpu-bundle|fuzz|sanitize)\b": "each needs a build of its own",
    r"\./dev package\b": "the same tool has made the stand-in for dist",
    r"python3 gpu-bundle/": "it needs that bundle, and a card",
    r"serve run ": "tests/server/test_ray.py starts Ray, in a network of its own",
    r".* -m nanobind.stubgen": "it writes a source; tests/python runs it with another output",
}
LANGUAGES = {"sh", "python", "cpp", "csharp", "json", "lark", "cmake", "text"}
IN_THE_CHECKOUT = ("./dev ", ".env/")
PORT = "8080"
NO_FEEDS = "<configuration><packageSources><clear /></packageSources></configuration>"


def commands(block):
    return [line for line in block.code.replace("\\\n", "").splitlines() if line]


def is_excused(command):
    return any(re.match(pattern, command) for pattern in NOT_RUN)


class Reader:
    """Follows one page. A method named for a language runs its blocks, and gives their output."""

    def __init__(self, folder, cache, models, programs, stack):
        self.folder, self.models, self.programs, self.stack = folder, models, programs, stack
        self.port = None
        self.variables = environment(
            PATH=f"{COMMAND.parent}:{os.environ['PATH']}",
            PYTHONPATH=BUILD / "python",
            HF_HUB_CACHE=cache,
            TOKENMILL_CUDA_LIB=BUILD / "tests/libtokenmill-cuda-emulated.so",
            # What is installed stays in the folder, and comes from no registry.
            **{"PIP_TARGET": folder / "site", "PIP_NO_INDEX": 1, "PIP_NO_DEPS": 1},
            **dotnet.VARIABLES | {"DOTNET_CLI_HOME": folder / "home"},
        )
        (folder / "home/.nuget/NuGet").mkdir(parents=True)
        (folder / "home/.nuget/NuGet/NuGet.Config").write_text(NO_FEEDS)
        (folder / "app.cc").write_text(blocks_of(ROOT / "docs/cpp.md")[0].code)

    def run(self, *command, cwd=None, **variables):
        result = subprocess.run(
            command,
            cwd=cwd or self.folder,
            env=self.variables | variables,
            input="Hello\n",
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )
        assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
        return result.stdout

    def sh(self, block):
        return "".join(self.command(line) for line in commands(block) if not is_excused(line))

    def command(self, line):
        if line.startswith(IN_THE_CHECKOUT):
            return self.run("bash", "-c", line, cwd=ROOT, **dotnet.VARIABLES)
        if line.startswith("tokenmill serve"):
            return self.serve(line)
        if line.startswith("tokenmill pull"):
            return self.pull(line)
        return self.run("bash", "-c", line.replace("/path/to/", f"{self.folder}/path/to/"))

    def serve(self, line):
        """On a free port, until the page ends."""
        command = ["bash", "-c", "exec " + line.replace(f" --port {PORT}", "") + " --port 0"]
        options = {"cwd": self.folder, "env": self.variables, "stderr": subprocess.PIPE}
        server = self.stack.enter_context(subprocess.Popen(command, **options))
        self.stack.callback(server.kill)
        read_until(server.stderr.fileno(), b"Serving at http://127.0.0.1:")
        self.port = read_until(server.stderr.fileno(), b"\n").strip()
        return ""

    def pull(self, line):
        _, _, name, *files = line.split()
        with mock_hub.MockHub() as hub, pytest.MonkeyPatch.context() as patch:
            patch.setattr(mock_hub, "REPOSITORY", name)
            files = files or ["config.json", "tokenizer.json", "model.safetensors"]
            hub.files = dict.fromkeys(files, b"{}")
            online = {"HF_ENDPOINT": hub.url, "HF_HUB_OFFLINE": "0"}
            return self.run("bash", "-c", line, HF_HUB_CACHE=self.folder / "pulled", **online)

    def python(self, block):
        code = block.code
        if PORT in code:
            assert self.port, "the page has started no server"
            code = code.replace(PORT, self.port)
        return self.run(sys.executable, "-c", "import tokenmill" + "\n" * (block.line - 1) + code)

    def cpp(self, block):
        return self.run(*self.programs["cpp"], block.name)

    def csharp(self, block):
        return self.run(*self.programs["csharp"], block.name)

    def json(self, block):
        """Each is a chat's tools, its history or one message."""
        value = json.loads(block.code)
        caller, seer = self.models["Qwen/Qwen3-0.6B"], self.models[smolvlm.NAME]
        if isinstance(value, dict):
            chat = tokenmill.Chat(seer, max_new_tokens=1)
            chat.send(value["content"][1]["text"], images=[self.folder / "photo.jpg"]).read()
            message = chat.history[0]
            message["content"][0]["id"] = value["content"][0]["id"]
            assert message == value
        elif "role" in value[0]:
            chat = tokenmill.Chat(caller)
            chat.history = value
            assert chat.history == value
        else:
            reply = tokenmill.Chat(caller, tools=value).send("Hi")
            assert (reply.read(), reply.stop_reason) == ("", "tool_calls")
        return ""

    def lark(self, block):
        special = re.findall(r"<[\w/]+>", block.code)
        model = scripted_model(self.folder / "lark", ["Hi"], special=special)
        assert tokenmill.Chat(model, lark_grammar=block.code).send("Hi").read() == "Hi"
        return ""

    def cmake(self, block):
        """For the commands that follow."""
        (self.folder / "CMakeLists.txt").write_text(block.code)
        return ""

    def text(self, _):
        """A diagram or a message, and no example."""
        return ""


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    stand_ins.write_files(folder / "files")
    return folder


@pytest.fixture(scope="module")
def models(scratch):
    models = stand_ins.hub_models(scratch)
    stand_ins.write_hub_cache(scratch / "hub", models)
    return models


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    builders = {"cpp": cpp_program, "csharp": csharp_program}
    return {name: build(tmp_path_factory.mktemp(name)) for name, build in builders.items()}


@pytest.mark.parametrize("page", [page for page in PAGES if blocks_of(page)], ids=lambda p: p.name)
def test_every_block_runs(page, scratch, models, programs, tmp_path):
    folder = shutil.copytree(scratch / "files", tmp_path / "files", symlinks=True)
    with contextlib.ExitStack() as stack:
        reader = Reader(folder, scratch / "hub", models, programs, stack)
        for block in blocks_of(page):
            place = f"{page.name}:{block.line}"
            assert block.language in LANGUAGES, f"{place}: nothing runs a block in this language"
            print(place)
            printed = getattr(reader, block.language)(block)
            if re.search(r"print\(|Console\.Write|std::cout", block.code):
                assert printed.strip(), place
            if page.name == "README.md":
                assert stand_ins.ANSWER in printed, place


def test_what_is_not_run_is_in_use_and_exists():
    excused = [line for block in blocks_in("sh") for line in commands(block) if is_excused(line)]
    assert [rule for rule in NOT_RUN if not any(re.match(rule, line) for line in excused)] == []
    usage = subprocess.check_output([ROOT / "dev", "help"], text=True)
    for line in excused:
        if line.startswith("./dev "):
            assert f"\n  {line.split()[1]} " in usage, line
        for path in re.findall(r"\b(?:tests|bindings)/\S+", line):
            assert (ROOT / path).exists(), line
