"""Images in `run` and `chat`."""

import pytest

from support import fixtures
from support.command import error_of, output_of, tokenmill
from support.image_scoring import open_model
from support.images import scene
from support.smolvlm import tiny_checkpoint
from tokenmill import Chat


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / "a phöto.png", tmp_path / "b.jpg"]
    for seed, path in enumerate(paths):
        scene(seed=seed).save(path)
    return paths


def options():
    return ["-m", tiny_checkpoint(), "--max-tokens", "6"]


def new_chat():
    return Chat(open_model(tiny_checkpoint(), "int8"), max_new_tokens=6)


def test_run_takes_images_in_order(files):
    output = output_of("run", *options(), "--image", files[0], "--image", files[1], "Which", "one?")
    assert output == new_chat().send("Which one?", images=files).read() + "\n"


def test_chat_attaches_images_to_the_next_message_alone(files):
    lines = [f"/image {files[1]}", "/clear", f"/image '{files[0]}'", "/image absent.png", "/image"]
    lines += [f"/image  {files[1]} ", "Which?", "Why?"]
    result = tokenmill("chat", *options(), piped="\n".join(lines))
    chat = new_chat()
    assert (
        result.stdout == f"{chat.send('Which?', images=files).read()}\n{chat.send('Why?').read()}\n"
    )
    assert result.returncode == 1
    assert "absent.png" in result.stderr
    assert "/image needs a file" in result.stderr


def test_errors_name_their_cause(files):
    assert "absent.png" in error_of("run", "-m", "no/model", "--image", "absent.png", "Hi")
    text_model = fixtures.tiny_checkpoint()
    assert "takes no images" in error_of("run", "-m", text_model, "--image", files[0], "Hi")
