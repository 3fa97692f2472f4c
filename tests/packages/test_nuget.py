"""Builds, publishes and runs applications of the NuGet packages, outside the checkout."""

import filecmp
import os
import shutil
import time
import zipfile
from pathlib import Path

import pytest

from support.dotnet import program_output, sdk
from support.paths import LIBRARY, ROOT

SOURCES = Path(__file__).with_name("nuget")
ASSEMBLY = "Microsoft.ML.OnnxRuntimeGenAI"
NATIVE = "runtimes/linux-x64/native"
THEIRS = b"GenAI's library"
OWN_RUNTIME = (LIBRARY.parent / "libonnxruntime.so").resolve()

# Each application's runtime identifier and references. Microsoft's packages are stand-ins, and
# Connector brings GenAI as Semantic Kernel does.
APPLICATIONS = {
    "Plain": ("", ["Tokenmill"]),
    "OwnRuntime": ("linux-x64", ["Tokenmill", "Microsoft.ML.OnnxRuntime"]),
    "Direct": ("", ["Connector", "Tokenmill.Native"]),
    "ThroughPackage": ("linux-x64", ["Connector", "Wrapper"]),
    "ThroughProject": ("", [ASSEMBLY, "../Library/Library.csproj"]),
}
REPLACING = ["Direct", "ThroughPackage", "ThroughProject"]

NUGET_CONFIG = """<configuration>
  <config><add key="globalPackagesFolder" value="packages" /></config>
  <packageSources>
    <clear /><add key="ours" value="{}" /><add key="others" value="feed" />
  </packageSources>
</configuration>"""
NUSPEC = """<package><metadata>
  <id>{}</id><version>99.0.0</version><authors>-</authors><description>A stand-in</description>
  <dependencies>{}</dependencies>
</metadata></package>"""
PUBLISH_ALL = """<Project>
  <ItemGroup><Application Include="{}" /></ItemGroup>
  <Target Name="All">
    <MSBuild Projects="@(Application)" Targets="Restore" Properties="IsRestoring=true" />
    <MSBuild Projects="@(Application)" Targets="Publish" />
  </Target>
</Project>"""


def write_project(folder, references=(), source=None, **properties):
    def item(name):
        if name.endswith(".csproj"):
            return f'<ProjectReference Include="{name}" />'
        return f'<PackageReference Include="{name}" Version="*" />'

    properties |= {"TargetFramework": "net8.0", "TreatWarningsAsErrors": "true"}
    settings = "".join(f"<{name}>{value}</{name}>" for name, value in properties.items())
    folder.mkdir()
    (folder / f"{folder.name}.csproj").write_text(
        f'<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup>{settings}</PropertyGroup>'
        f"<ItemGroup>{''.join(map(item, references))}</ItemGroup></Project>"
    )
    if source:
        shutil.copy(source, folder)
    return folder


def write_package(feed, name, files, needs=None):
    """Its version is above ours, since the higher one wins where two packages have one file."""
    dependency = '<dependency id="{}" version="{}" />'.format(*needs) if needs else ""
    with zipfile.ZipFile(feed / f"{name}.99.0.0.nupkg", "w") as package:
        package.writestr(f"{name}.nuspec", NUSPEC.format(name, dependency))
        for path, content in files.items():
            package.writestr(path, content)


def write_stand_ins(root, dotnet, version):
    properties = {"AssemblyName": ASSEMBLY, "Version": "0.5.2", "AllowUnsafeBlocks": "true"}
    project = write_project(root / "StandIn", source=SOURCES / "StandIn.cs", **properties)
    dotnet("build", project)
    genai = {
        f"lib/net8.0/{ASSEMBLY}.dll": (project / f"bin/Debug/net8.0/{ASSEMBLY}.dll").read_bytes(),
        f"{NATIVE}/libonnxruntime-genai.so": THEIRS,
        "runtimes/linux-arm64/native/libonnxruntime-genai.so": THEIRS,
    }
    feed, runtime = root / "feed", "Microsoft.ML.OnnxRuntime"
    write_package(feed, runtime, {f"{NATIVE}/libonnxruntime.so": OWN_RUNTIME.read_bytes()})
    write_package(feed, ASSEMBLY, genai, (runtime, "99.0.0"))
    write_package(feed, "Connector", {}, (ASSEMBLY, "99.0.0"))
    write_package(feed, "Wrapper", {}, ("Tokenmill.Native", version))


def output(root, name, step="build"):
    built = root / name / "bin/Debug/net8.0" / APPLICATIONS[name][0]
    return built / "publish" if step == "publish" else built


def native_folder(root, name, step):
    return output(root, name, step) / ("" if APPLICATIONS[name][0] else NATIVE)


@pytest.fixture(scope="module")
def root(nuget_feed, version, tmp_path_factory):
    root = tmp_path_factory.mktemp("applications é")
    (root / "feed").mkdir()
    (root / "nuget.config").write_text(NUGET_CONFIG.format(nuget_feed))
    write_project(root / "Library", ["Tokenmill.Native"])
    for name, (runtime, references) in APPLICATIONS.items():
        source = SOURCES / "Program.cs"
        write_project(root / name, references, source, OutputType="Exe", RuntimeIdentifier=runtime)
    projects = ";".join(f"{name}/{name}.csproj" for name in APPLICATIONS)
    (root / "all.proj").write_text(PUBLISH_ALL.format(projects))

    # As if the application had been published with GenAI's library before, and that were newer.
    earlier = native_folder(root, "Direct", "publish") / "libonnxruntime-genai.so"
    earlier.parent.mkdir(parents=True)
    earlier.write_bytes(THEIRS)
    os.utime(earlier, (time.time() + 2 * 86400,) * 2)

    with sdk() as dotnet:
        write_stand_ins(root, dotnet, version)
        dotnet("msbuild", root / "all.proj")
    return root


def libraries_of_a_run(assembly, model):
    """Checks the program's text, and gives the files of ours and ONNX Runtime's that it loaded."""
    text, dimension, *files = program_output(assembly, model).splitlines()
    assert text.startswith("one, two, three, four")
    assert dimension == "7"
    return {Path(file) for file in files if Path(file).name.startswith(("libtokenmill", "libonnx"))}


@pytest.mark.parametrize("step", ["build", "publish"])
@pytest.mark.parametrize("name", APPLICATIONS)
def test_an_application_generates_with_its_own_files(root, name, step, graph_model):
    loaded = libraries_of_a_run(output(root, name, step) / f"{name}.dll", graph_model)
    folder = native_folder(root, name, step)
    assert {file.parent for file in loaded} == {folder}
    library = "libonnxruntime-genai.so" if name in REPLACING else "libtokenmill.so"
    assert folder / library in loaded
    runtime = "libtokenmill-onnxruntime.so" if name == "Plain" else "libonnxruntime.so"
    assert [file.name for file in loaded if file.stem.endswith("onnxruntime")] == [runtime]
    assert name == "Plain" or filecmp.cmp(folder / runtime, OWN_RUNTIME, shallow=False)


def test_other_platforms_keep_genais_library(root):
    folder = output(root, "Direct", "publish") / "runtimes/linux-arm64/native"
    assert (folder / "libonnxruntime-genai.so").read_bytes() == THEIRS


def test_a_program_compiled_for_genai_runs_on_our_assembly(root, model, tmp_path):
    folder = shutil.copytree(output(root, "ThroughPackage", "publish"), tmp_path / "copy")
    for name in f"{ASSEMBLY}.dll", "libtokenmill.so":
        shutil.copy(output(root, "OwnRuntime") / name, folder)
    loaded = libraries_of_a_run(folder / "ThroughPackage.dll", model)
    assert folder / "libtokenmill.so" in loaded


@pytest.mark.parametrize("name", ["Tokenmill", "Tokenmill.Native"])
def test_a_package_has_its_licences_and_only_one_has_the_assembly(nuget_feed, version, name):
    with zipfile.ZipFile(nuget_feed / f"{name}.{version}.nupkg") as package:
        files = package.namelist()
        managed = {file: package.read(file) for file in files if file.startswith("lib/")}
    licensed = {file.split("/")[1] for file in files if file.startswith("licenses/")}
    assert licensed >= {"LICENSE", "onnxruntime", "simdjson", "pcre2", "libutf8proc", "libsndfile"}
    assert {f"{NATIVE}/libtokenmill-media{part}.so" for part in ("", "-jpeg")} <= set(files)
    expected = [f"lib/net8.0/{ASSEMBLY}.dll", f"lib/net8.0/{ASSEMBLY}.xml"]
    assert sorted(managed) == (expected if name == "Tokenmill" else [])
    assert not any(bytes(ROOT) in content for content in managed.values())
