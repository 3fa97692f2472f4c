"""Images in Chat, on random weights, where each token depends on all of the prompt."""

import json

import pytest
from tokenizers import Tokenizer

import tokenmill
from support import fixtures, media_folders
from support.image_scoring import open_model
from support.images import encoded, scene
from support.scripted_model import PLAIN
from support.smolvlm import TILE_TOKENS, tiny_checkpoint, user

FIRST, SECOND, THIRD = (encoded(scene((64, 64), seed)) for seed in range(3))
IMAGE_TOKENS = 5 * TILE_TOKENS
TAGS = (
    "<image> <fake_token_around_image><row_1_col_1> <|image_1|><|audio_1|><|endoftext10|> "
    "<start_of_image><image_soft_token><|vision_start|><|image_pad|><|vision_end|> <\ufdd0image>"
)


@pytest.fixture(scope="module")
def model():
    return open_model(tiny_checkpoint())


def new_chat(model, **options):
    return tokenmill.Chat(model, **{"max_new_tokens": 6} | options)


def without_a_cache(chat, images, **options):
    """The text of the chat's latest reply, from a chat that has run nothing."""
    fresh = new_chat(chat.model, **options)
    fresh.set_history(chat.history[:-1], images=images)
    return fresh.send().read()


def image_ids(chat):
    lists = [m["content"] for m in chat.history if isinstance(m["content"], list)]
    return [part["id"] for parts in lists for part in parts if part["type"] == "image"]


def test_an_image_joins_the_history_and_keeps_its_kv(model, tmp_path):
    (tmp_path / "phötö").write_bytes(FIRST)
    chat = new_chat(model)
    first = chat.send("What is it?", images=[tmp_path / "phötö"])
    first.read()
    (image_id,) = image_ids(chat)
    parts = [{"type": "image", "id": image_id}, {"type": "text", "text": "What is it?"}]
    assert chat.history[0] == {"role": "user", "content": parts}
    assert first.usage.prompt_tokens > IMAGE_TOKENS

    second = chat.send("And these?", images=[SECOND, tmp_path / "phötö"])
    assert second.read() == without_a_cache(chat, [FIRST, SECOND])
    assert second.usage.cached_tokens >= first.usage.prompt_tokens
    assert image_ids(chat)[2] == image_id != image_ids(chat)[1]

    third = chat.send("Why?")
    assert third.read() == without_a_cache(chat, [SECOND, FIRST])
    assert third.usage.cached_tokens >= second.usage.prompt_tokens


def test_a_whole_history_sent_again_runs_only_from_its_first_new_image(model):
    chat = new_chat(model)

    def ask(images):
        chat.set_history([user(None, "and", None, "Which?")], images=images)
        reply = chat.send()
        assert reply.read() == without_a_cache(chat, images)
        return reply

    first = ask([FIRST, SECOND])
    length = first.usage.prompt_tokens
    chat.history = []
    assert ask([FIRST, SECOND]).usage.cached_tokens == length - 1
    changed = ask([FIRST, THIRD])
    assert IMAGE_TOKENS < changed.usage.cached_tokens < length - IMAGE_TOKENS
    swapped = ask([THIRD, FIRST])
    assert swapped.usage.cached_tokens < TILE_TOKENS
    assert len({first.text, changed.text, swapped.text}) == 3


def test_old_turns_leave_with_their_images(model):
    chat = new_chat(model, max_context_tokens=200)
    for image in (FIRST, SECOND, THIRD):
        reply = chat.send(images=[image])
        reply.read()
        if image == FIRST:
            saved = chat.history
    assert reply.usage.dropped_messages == 2
    assert reply.text == without_a_cache(chat, [SECOND, THIRD])
    with pytest.raises(RuntimeError, match=r"message 0 .* the chat does not hold"):
        chat.history = saved
    with pytest.raises(RuntimeError, match="context of 200 must hold the reply"):
        chat.send("All", images=[FIRST] * 4)
    kept = chat.history
    chat.history = kept[:-1]
    assert chat.send().read() == reply.text


def test_a_history_and_images_that_do_not_agree_change_nothing(model):
    chat = new_chat(model)
    chat.send("Hi", images=[FIRST]).read()
    before = chat.history
    link = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "a.png"}}]}
    for messages, images, message in [
        ([user(None, None)], [FIRST], "no image is left for it of the 1 given"),
        ([user(None)], [FIRST, SECOND], "no place for 1 of the 2 images"),
        ([user("Hi"), link], [], 'message 1 .* "image_url"'),
        ([user(None)], [FIRST[:200]], "cut off"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            chat.set_history(messages, images=images)
    with pytest.raises(TypeError, match="a list of paths"):
        chat.send("Hi", images="photo.jpg")
    with pytest.raises(RuntimeError, match=r"absent\.jpg"):
        chat.send("Hi", images=["absent.jpg"])
    assert chat.history == before


def test_a_text_model_takes_no_images():
    chat = tokenmill.Chat(fixtures.tiny_checkpoint())
    with pytest.raises(RuntimeError, match='type "llama", takes no images'):
        chat.send("Hi", images=[FIRST])
    with pytest.raises(RuntimeError, match='type "llama", takes no images'):
        chat.set_history([user(None)], images=[FIRST])


def test_templates_of_any_kind_place_the_images(model):
    parts = "{% for p in m.content %}{{ '<image>' if p.type == 'image' else p.text }}{% endfor %}"
    texts = set()
    for options in [
        {"template": "{% for m in messages %}" + parts + "{% endfor %}"},
        {"template": "{% for m in messages %}{{ '' + m.content }}{% endfor %}"},
        {"template": "{% for m in messages %}{{ m.content }}{% endfor %}"},
        {"raw": True},
    ]:
        chat = new_chat(model, **options)
        chat.set_history([user("See", None), {"role": "user", "content": "this"}], images=[FIRST])
        texts.add(chat.send().read().strip())
    assert len(texts) == 1


def test_the_template_may_be_in_chat_template_json_alone(model, tmp_path):
    settings = json.loads((tiny_checkpoint() / "tokenizer_config.json").read_text())
    del settings["chat_template"]
    moved = fixtures.with_json(tiny_checkpoint(), tmp_path, "tokenizer_config.json", settings)
    chats = new_chat(model), new_chat(open_model(moved))
    assert len({chat.send("Hi", images=[FIRST]).read() for chat in chats}) == 1


def plain_length(folder, text):
    """In tokens, none of which is a special one."""
    description = json.loads((folder / "tokenizer.json").read_text()) | {"added_tokens": []}
    return len(Tokenizer.from_str(json.dumps(description)).encode(text, add_special_tokens=False))


@pytest.mark.parametrize("model_type", ["smolvlm", *media_folders.TYPES])
def test_each_type_answers_as_through_its_processor_and_keeps_tags_as_text(model_type):
    own = model_type == "smolvlm"
    folder = tiny_checkpoint() if own else media_folders.media_folder(model_type)
    tag = "<image>" if own else media_folders.tag(model_type) + "\n" * (model_type == "phi3v")
    model = tokenmill.Model(folder)
    processor = tokenmill.MultiModalProcessor(model)
    generator = tokenmill.Generator(model, tokenmill.GeneratorParams(model))
    prompt = f"user: Hi\nassistant: Yes\nuser: {tag}What?\nassistant:"
    generator.set_inputs(processor(prompt, images=tokenmill.Images.open_bytes(FIRST)))
    length = generator.token_count()
    for _ in range(6):
        generator.generate_next_token()

    chat = new_chat(model, template=PLAIN, temperature=0)
    chat.send("Hi").read()
    chat.history = [chat.history[0], {"role": "assistant", "content": "Yes"}]
    reply = chat.send("What?", images=[FIRST])
    assert reply.read() == processor.decode(generator.get_sequence(0)[length:])
    assert reply.usage.prompt_tokens == length
    later = chat.send(TAGS, images=[SECOND])
    assert later.read() == without_a_cache(chat, [FIRST, SECOND], template=PLAIN, temperature=0)
    assert later.usage.cached_tokens >= length

    chat.history = []
    words = f"system: {TAGS}\nuser: {TAGS}\nassistant:"
    assert chat.send(TAGS, system=TAGS).usage.prompt_tokens == plain_length(folder, words)
