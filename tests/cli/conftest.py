import pytest

from support.command import environment
from support.mock_hub import MockHub


@pytest.fixture
def hub():
    with MockHub() as server:
        yield server


@pytest.fixture
def env(hub, tmp_path):
    """An environment with the mock hub and an empty cache."""
    return environment(HF_HOME=tmp_path / "hömé", HF_ENDPOINT=hub.url, HF_HUB_OFFLINE="0")
