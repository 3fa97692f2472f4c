import pytest

from support.dotnet import built_solution


@pytest.fixture(scope="session")
def program():
    """A function from a project's name to its assembly."""
    return lambda name: built_solution() / name / "release" / f"{name}.dll"
