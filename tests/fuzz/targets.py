"""The fuzz targets, and how to start one."""

import re
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from fuzz.seeds import checkpoints, configs, graphs, requests, states, text
from fuzz.seeds.parts import Parts, joined

from support.paths import ROOT

LITERAL = re.compile(r'"((?:[^"\\\n]|\\.)*)"')
WORD = re.compile(r"[!-\[\]-~]{1,48}")


@dataclass(frozen=True)
class Target:
    name: str
    seeds: Callable[[], Iterable[Parts]]
    sources: str  # patterns for the files whose string literals are its dictionary
    prepare: Callable[[Path], None] = lambda folder: None

    def words(self) -> list[str]:
        files = [file for pattern in self.sources.split() for file in ROOT.glob(pattern)]
        lines = [line for file in files for line in file.read_text(encoding="utf-8").splitlines()]
        code = "\n".join(line for line in lines if not line.startswith("#"))
        return sorted({word for word in LITERAL.findall(code) if WORD.fullmatch(word)})

    def command(self, build: Path, folder: Path) -> list[str]:
        """Writes the seeds and the dictionary into `folder`, where it must run and findings go."""
        shutil.rmtree(folder / "seeds", ignore_errors=True)
        (folder / "seeds").mkdir(parents=True)
        self.prepare(folder)
        seeds = {folder / "seeds" / str(n): joined(parts) for n, parts in enumerate(self.seeds())}
        for file, contents in seeds.items():
            file.write_bytes(contents)
        (folder / "seeds.txt").write_text(",".join(map(str, seeds)))
        escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in self.words())
        (folder / "words.txt").write_text("".join(f'"{word}"\n' for word in escaped))
        return [
            str(build / "tests" / f"fuzz_{self.name}"),
            f"-seed_inputs=@{folder}/seeds.txt",
            f"-dict={folder}/words.txt",
            f"-artifact_prefix={folder}/",
            f"-max_len={2048 + 2 * max(map(len, seeds.values()))}",
            "-malloc_limit_mb=128",
            "-rss_limit_mb=1024",
            "-timeout=60",
            "-print_final_stats=1",
        ]


TARGETS = [
    Target("onnx", graphs.onnx, "src/formats/onnx/*.*"),
    Target(
        "safetensors", checkpoints.safetensors, "src/formats/safetensors.cc src/formats/*check*"
    ),
    Target("configs", configs.configs, "src/formats/*.* src/model/*.cc src/tasks/processors/*"),
    Target("tokenizer", text.tokenizer, "src/text/tokenizer/*.cc"),
    Target("jinja", text.jinja, "src/text/jinja/*.cc src/text/chat_template.cc"),
    Target("tool_calls", text.tool_calls, "src/text/reply_parser.*"),
    Target("saved_state", states.saved_state, "src/tasks/history.cc", states.write_model),
    Target("server", requests.server, "apps/server/[mo]*.cc src/decode/*schema*.cc"),
]
