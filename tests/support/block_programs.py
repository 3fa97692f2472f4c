"""Builds all the docs' blocks of one language into one program, whose argument picks one."""

import re
import subprocess
from pathlib import Path

from support.dotnet import DOTNET, compile_program
from support.manual import Block, blocks_in
from support.paths import LIBRARY, ROOT

CPP_HEADERS = ["fstream", "iostream", "iterator", "tokenmill.h"]


def _without(directive: str, block: Block) -> tuple[str, str]:
    """The lines that must stand at the top of a file, and the rest, for errors to name the page."""
    top = "".join(re.findall(directive, block.code, re.M))
    rest = re.sub(directive, "\n", block.code, flags=re.M)
    return top, f'\n#line {block.line} "{block.page}"\n{rest}'


def cpp_program(folder: Path) -> list[object]:
    tops, functions, calls = [f"#include <{name}>\n" for name in CPP_HEADERS], [], []
    for block in blocks_in("cpp"):
        top, code = _without(r"^#include .*\n", block)
        if "int main()" not in code:
            code = f"int main() {{{code}}}"
        tops.append(top)
        functions.append(f"namespace {block.name} {{{code.replace('int main', 'void main')}}}\n")
        calls.append(f'if (argv[1] == std::string("{block.name}")) {block.name}::main();\n')
    source, program = folder / "blocks.cc", folder / "blocks"
    source.write_text("".join([*tops, *functions, "int main(int, char** argv) {", *calls, "}"]))
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", f"-I{ROOT / 'include'}"]
    link = [LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}", "-static-libstdc++", "-static-libgcc"]
    subprocess.run(["g++", *flags, source, *link, "-o", program], check=True)
    return [program]


def csharp_program(folder: Path) -> list[object]:
    main = 'await (Task)Type.GetType(args[0])!.GetMethod("Run")!.Invoke(null, null)!;'
    (folder / "Main.cs").write_text(main)
    for block in blocks_in("csharp"):
        top, code = _without(r"^using [\w.]+;\n", block)
        method = f"public static async Task Run() {{ await Task.Yield();{code}}}"
        (folder / f"{block.name}.cs").write_text(f"{top}static class {block.name} {{ {method} }}")
    return [DOTNET, compile_program(sorted(folder.glob("*.cs")), folder)]
