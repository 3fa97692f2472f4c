import pytest

import tokenmill
from support.fixtures import genai_folder, hub_checkpoint, tiny_checkpoint


@pytest.fixture(scope="session")
def folder():
    """A tiny model with random weights."""
    return genai_folder(tiny_checkpoint(), "fp32")


@pytest.fixture(scope="session")
def model(folder):
    return tokenmill.Model(folder)


@pytest.fixture(scope="session")
def real_model():
    return tokenmill.Model(hub_checkpoint())


@pytest.fixture
def start(model):
    def generator(on=model, **options):
        params = tokenmill.GeneratorParams(on)
        params.set_search_options(**options)
        return tokenmill.Generator(on, params)

    return generator
