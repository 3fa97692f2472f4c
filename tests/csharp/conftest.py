import pytest

from support.dotnet import sdk
from support.paths import ROOT


@pytest.fixture(scope="session")
def program():
    """Builds the solution, and gives a function from a project's name to its assembly."""
    with sdk() as dotnet:
        dotnet("build", ROOT / "bindings" / "csharp" / "Tokenmill.sln")
    return lambda name: ROOT / "build" / "csharp" / "bin" / name / "release" / f"{name}.dll"
