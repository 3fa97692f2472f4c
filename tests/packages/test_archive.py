"""The archive, unpacked far from the checkout and used as its documentation says."""

import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from support.mock_hub import REPOSITORY, MockHub, self_signed
from support.paths import ROOT

QUESTION = ["--max-tokens", "12", "What is the capital of France?"]
C_LIBRARY = re.compile(r"(lib(c|m|dl|pthread|rt|resolv)|ld-linux[-\w]*)\.so\.\d")
EXAMPLE = ROOT / "examples/generate.cc"
# Or the example itself would load the C++ library of the environment's compiler.
STATIC_RUNTIME = ["-static-libstdc++", "-static-libgcc"]
CXX = Path(sys.prefix) / "bin/g++"


@pytest.fixture(scope="module")
def tree(archive, version, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked") / "café au lait"
    with tarfile.open(archive) as contents:
        contents.extractall(folder, filter="data")
    [top] = folder.iterdir()
    assert archive.name == f"{top.name}.tar.gz" and top.name.startswith(f"tokenmill-{version}-")
    return top


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def run_alone(*command):
    """What a program prints, and what it loads besides the C library. LD_DEBUG only reports."""
    result = subprocess.run(command, env={"LD_DEBUG": "libs"}, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-2000:]
    loaded = [Path(path) for path in re.findall(r"calling init: (.+)", result.stderr)]
    return result.stdout, {path.resolve() for path in loaded if not C_LIBRARY.fullmatch(path.name)}


def check_example(program, model, libraries):
    text, loaded = run_alone(Path(program).resolve(), model)
    assert "chicken" in text.split("With the prompt")[0]
    assert {path.parent for path in loaded} == {libraries.resolve()}


def binaries(tree):
    return [tree / "bin/tokenmill", *tree.glob("lib/**/*.so*")]


def needed(binary):
    names = output("patchelf", "--print-needed", binary).split()
    return {name for name in names if not C_LIBRARY.fullmatch(name)}


def symbols(binary, kind):
    rows = map(str.split, output("nm", "--dynamic", "--portability", kind, binary).splitlines())
    return {name for name, letter, *_ in rows if letter != "w"}


def test_the_command_answers_through_a_link(tree, model):
    Path("tokenmill").symlink_to(tree / "bin/tokenmill")
    text, loaded = run_alone("./tokenmill", "run", "-m", model, *QUESTION)
    assert "Paris" in text
    assert {path.parent for path in loaded} == {tree / "lib", tree / "lib/tokenmill"}


def test_a_graph_runs_on_the_bundled_onnx_runtime(tree, graph_model):
    text, loaded = run_alone(tree / "bin/tokenmill", "run", "-m", graph_model, *QUESTION)
    assert "Paris" in text
    assert tree / "lib/libtokenmill-onnxruntime.so" in loaded
    # ONNX Runtime, unlike our library, uses the system's C++ library.
    outside = {path for path in loaded if not path.is_relative_to(tree)}
    assert {path.name.split(".")[0] for path in outside} == {"libstdc++", "libgcc_s"}
    assert not any(path.is_relative_to(Path(sys.prefix).resolve()) for path in outside)


def test_the_command_downloads_over_tls(tree, tmp_path):
    certificate, tls = self_signed(tmp_path)
    with MockHub(tls) as hub:
        hub.files = {"config.json": b"{}", "tokenizer.json": b"{}", "model.safetensors": b"weights"}
        command = [tree / "bin/tokenmill", "pull", REPOSITORY]
        env = {"HF_ENDPOINT": hub.url, "HF_HOME": tmp_path}
        refused = subprocess.run(command, env=env, capture_output=True, text=True)
        assert re.search("self.signed certificate", refused.stderr), refused.stderr
        folder = output(*command, env=env | {"SSL_CERT_FILE": certificate}).strip()
    assert Path(folder, "model.safetensors").read_bytes() == b"weights"


def test_a_program_builds_with_find_package(tree, model, version):
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\n"
        "project(example CXX)\n"
        f"find_package(tokenmill {version} REQUIRED)\n"
        f'add_executable(example "{EXAMPLE}")\n'
        f"target_link_libraries(example PRIVATE tokenmill::tokenmill {' '.join(STATIC_RUNTIME)})\n"
    )
    output("cmake", "-GNinja", f"-DCMAKE_PREFIX_PATH={tree}", f"-DCMAKE_CXX_COMPILER={CXX}", ".")
    output("cmake", "--build", ".")
    check_example("example", model, tree / "lib")


def test_a_program_builds_with_pkg_config(tree, model, version):
    # pkg-config cannot quote a space in the path that it finds itself.
    Path("tokenmill").symlink_to(tree)
    env = os.environ | {"PKG_CONFIG_PATH": str(Path("tokenmill/lib/pkgconfig").absolute())}
    assert output("pkg-config", "--modversion", "tokenmill", env=env).strip() == version
    flags = shlex.split(output("pkg-config", "--cflags", "--libs", "tokenmill", env=env))
    output(CXX, EXAMPLE, *flags, *STATIC_RUNTIME, "-o", "example")
    check_example("example", model, tree / "lib")


def test_a_program_linked_against_genai_runs_once_the_library_is_swapped(tree, model):
    genai = Path(importlib.util.find_spec("onnxruntime_genai").origin).parent
    link = [f"-L{genai}", "-lonnxruntime-genai", "-Wl,-rpath,$ORIGIN,--allow-shlib-undefined"]
    output(CXX, EXAMPLE, f"-I{tree}/include", *link, *STATIC_RUNTIME, "-o", "example")
    assert needed("example") == {"libonnxruntime-genai.so"}
    for library in tree / "lib/libonnxruntime-genai.so", *tree.glob("lib/libtokenmill-*.so"):
        shutil.copy(library, ".")
    check_example("example", model, Path())


def test_every_binary_fits_manylinux_2_28(tree):
    newest = {"GLIBC": (2, 28), "GLIBCXX": (3, 4, 24), "CXXABI": (1, 3, 11), "GCC": (7, 0, 0)}
    bundled = {binary.name for binary in binaries(tree)}
    for binary in binaries(tree):
        system = {"libstdc++.so.6", "libgcc_s.so.1"} if "onnxruntime.so" in binary.name else set()
        system |= {"libcublasLt.so.13"} if binary.name == "libtokenmill-cuda.so" else set()
        assert needed(binary) - bundled == system, binary
        listing = output("readelf", "--version-info", binary)
        for name, number in re.findall(rf"Name: ({'|'.join(newest)})_([\d.]+)", listing):
            assert tuple(map(int, number.split("."))) <= newest[name], binary


def test_the_library_shares_no_name_with_what_a_host_may_have_loaded(tree):
    library = tree / "lib/libtokenmill.so"
    assert needed(library) == {"libtokenmill-utf8proc.so"}
    private = symbols(tree / "lib/libtokenmill-utf8proc.so", "--defined-only")
    assert all(symbol.startswith("tokenmill_") for symbol in private)
    assert all("@GLIBC_" in symbol for symbol in symbols(library, "--undefined-only") - private)
    for companion in tree.glob("lib/libtokenmill-*.so"):
        assert output("patchelf", "--print-soname", companion).strip() == companion.name


def test_nor_does_the_media_plugin(tree):
    plugin, codecs = tree / "lib/libtokenmill-media.so", set(tree.glob("lib/libtokenmill-media-*"))
    assert symbols(plugin, "--defined-only") == {"tokenmill_media_decoders"}
    for binary in plugin, *codecs:
        assert needed(binary) <= {codec.name for codec in codecs}
        used = symbols(binary, "--defined-only") | symbols(binary, "--undefined-only")
        assert all(name.startswith("tokenmill_") or "@GLIBC_" in name for name in used), binary
    # As if the environment's LLVM runtime had been taken for OpenMP, or a codec had grown.
    assert sum(file.stat().st_size for file in (plugin, *codecs)) < 8_000_000


def test_files_decode_with_the_bundled_codecs_beside_a_hosts_own(tree):
    """Pillow and soundfile have loaded theirs."""
    tests = [ROOT / "tests/media" / name for name in ("test_images.py", "test_audio_files.py")]
    chosen = ["-k", "test_a_file_has or any_rate or cut_off", "-p", "no:cacheprovider", "-q"]
    env = os.environ | {"TOKENMILL_MEDIA_LIB": str(tree / "lib/libtokenmill-media.so")}
    assert " passed" in output(sys.executable, "-m", "pytest", *tests, *chosen, env=env)


def test_no_file_has_a_path_into_the_checkout_or_its_environment(tree):
    for file in filter(Path.is_file, tree.rglob("*")):
        for folder in ROOT, Path(sys.prefix):
            paths = re.findall(re.escape(bytes(folder)) + b"/[^\0]*", file.read_bytes())
            # An unoptimised build has the names of sources, for their assertions.
            others = [path for path in paths if not re.search(rb"/include/|\.(h|cpp)$", path)]
            assert others == [], file


def test_every_library_that_the_build_installs_has_its_licence(tree):
    licences = tree / "share/licenses/tokenmill"
    assert (licences / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()
    _, listed, _ = re.split("# Libraries|# Development", (ROOT / "environment.yml").read_text())
    names = {re.sub("-(static|cpp)$", "", name) for name in re.findall(r"- ([\w-]+)", listed)}
    assert "pcre2" in names
    for name in (names - {"nanobind"}) | {"simdjson", "libstdcxx", "krb5", "lame", "libflac"}:
        texts = [file.read_text() for file in (licences / name).rglob("*") if file.is_file()]
        assert re.search("copyright", "".join(texts), re.IGNORECASE), name
