"""Every file of every kind of folder, cut off, missing, re-saved or behind a link."""

import hashlib
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import onnx
import pytest

from support import smolvlm
from support.families import family_checkpoint
from support.fixtures import genai_folder, linked_copy
from support.folder_trials import OK, Trial, damaged_outcomes, outcome, under_limits
from support.images import scene
from support.media_folders import media_folder
from support.peft_adapters import adaptable_folder, onnx_adapter, peft_adapter
from support.recordings import noise, saved, scripted_whisper
from support.whisper import random_whisper

CUTS = int(os.environ.get("CUTS", 1))  # at random, of each of three sorts
KINDS = ["genai", "genai on ort", "multimodal", "whisper graphs", "whisper graphs on ort"]
KINDS += ["checkpoint", "shards", "smolvlm", "whisper"]
# A model may lack these, and so their absence alone cannot be noticed.
OPTIONAL = {"generation_config.json", "tokenizer_config.json", "processor_config.json"}
UNREAD = {"special_tokens_map.json", "README.md"}


def make_trial(kind, scratch):
    """Of a copy that may be harmed."""
    folder, llama = scratch / "my modèle", family_checkpoint("llama")
    trial = Trial(str(folder), "ort" if kind.endswith("ort") else "auto")
    scene((24, 24)).save(image := scratch / "image.png")
    media = {"image": str(image), "audio": str(saved(scratch / "sound.wav", noise(0.2)))}
    if kind.startswith("genai"):
        shutil.copytree(adaptable_folder(llama, peft_adapter(llama)), folder)
        shutil.copy(onnx_adapter(peft_adapter(llama)), folder)
        return replace(trial, adapter="lora.onnx_adapter")
    if kind == "checkpoint":
        shutil.copytree(peft_adapter(llama), shutil.copytree(llama, folder) / "peft")
        return replace(trial, adapter="peft")
    if kind == "shards":
        shutil.copytree(family_checkpoint("llama", "bfloat16", "200KB"), folder)
        return trial
    if kind == "multimodal":
        shutil.copytree(media_folder("phi4mm"), folder)
        return replace(trial, prompt="<|image_1|><|audio_1|>", **media)
    if kind == "smolvlm":
        shutil.copytree(smolvlm.tiny_checkpoint(), folder)
        return replace(trial, prompt="<image>", image=media["image"])
    if kind == "whisper":
        scripted_whisper(folder, ["Hi"])
    else:
        shutil.copytree(genai_folder(random_whisper(), "fp32"), folder)
    return replace(trial, prompt="a", audio=media["audio"])


@pytest.fixture(params=KINDS)
def trial(request, tmp_path):
    return make_trial(request.param, tmp_path)


@pytest.fixture(params=["genai", "genai on ort"])
def genai(request, tmp_path):
    return make_trial(request.param, tmp_path)


def answer_of(trial):
    answer = outcome(trial)
    assert answer.startswith(OK), answer
    return answer


def files_of(trial):
    return [file for file in Path(trial.folder).rglob("*") if file.is_file()]


def is_unread(file, trial):
    """Whisper's graphs have no chat, and SmolVLM's template is in its tokenizer's config too."""
    unread = {*UNREAD, "chat_template.json"}
    if Path(trial.folder, "encoder.onnx").exists():
        unread |= {"chat_template.jinja", "tokenizer_config.json"}
    return file.name in unread


def may_load(file, harm):
    if harm == "missing":
        return file.name in OPTIONAL
    if harm == "pointer":
        return False
    if file.suffix == ".onnx_adapter":
        return not file.read_bytes()[harm:].strip(b"\0")  # padding
    # Any start of a template may be a template.
    return not file.read_bytes()[harm:].strip(b" \n") or (file.suffix == ".jinja" and harm > 0)


def test_a_damaged_file_is_named(trial):
    answer_of(trial)
    wrong = []
    for name, harm, result in under_limits(damaged_outcomes, trial, CUTS):
        file = Path(trial.folder, name)
        if result.startswith(OK):
            right = is_unread(file, trial) or may_load(file, harm)
        else:
            right = file.name in result and ("Git LFS pointer" in result) == (harm == "pointer")
        if not right:
            wrong.append((name, harm, result))
    assert wrong == []


def test_text_saved_on_windows_changes_nothing(trial):
    expected = answer_of(trial)
    for file in files_of(trial):
        if file.suffix in (".json", ".jinja"):
            file.write_text(file.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    assert outcome(trial) == expected


def test_links_change_nothing(trial, tmp_path):
    """The folder is a link, and its files are links to blobs, each in a folder of its own."""
    expected = answer_of(trial)
    for file in files_of(trial):
        digest = hashlib.sha256(str(file).encode()).hexdigest()
        (store := tmp_path / "blobs" / digest[:8]).mkdir(parents=True)
        file.symlink_to(os.path.relpath(file.rename(store / digest), file.parent))
    (tmp_path / "link").symlink_to(trial.folder)
    assert outcome(replace(trial, folder=str(tmp_path / "link"))) == expected


def relocate(trial, **entries):
    """Changes where the graph says that its external data is."""
    graph = Path(trial.folder, "model.onnx")
    model = onnx.load(graph, load_external_data=False)
    for tensor in model.graph.initializer:
        for entry in tensor.external_data:
            entry.value = entries.get(entry.key, entry.value)
    onnx.save(model, graph)


def test_weights_may_be_linked_from_elsewhere(genai, tmp_path):
    expected, data = answer_of(genai), Path(genai.folder, "model.onnx.data")
    data.symlink_to(data.rename(tmp_path / "phi.onnx.data"))
    assert outcome(genai) == expected
    data.resolve().rename(data.with_name("weights"))
    data.unlink()
    relocate(genai, location="weights")
    links = linked_copy(Path(genai.folder), tmp_path / "links")
    assert outcome(replace(genai, folder=str(links))) == expected


@pytest.mark.parametrize(
    "location", ["../secret", "sub/../../secret", "{}/secret", "link", "up/secret"]
)
def test_external_data_stays_in_the_folder(genai, tmp_path, location):
    folder = Path(genai.folder)
    (folder / "model.onnx.data").rename(tmp_path / "secret")
    (folder / "link").symlink_to("../secret")
    (folder / "up").symlink_to("..")
    relocate(genai, location=location.format(tmp_path))
    assert "leaves the model's folder" in outcome(genai)


def test_a_branchs_external_data_stays_in_the_folder(genai):
    tensor = onnx.TensorProto(name="t", data_type=1, data_location=onnx.TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="../image.png")
    inner = onnx.helper.make_graph([], "inner", [], [], [tensor])
    outer = onnx.helper.make_graph(
        [onnx.helper.make_node("If", [], [], then_branch=inner)], "o", [], []
    )
    model = onnx.load(graph := Path(genai.folder, "model.onnx"), load_external_data=False)
    model.graph.node.append(onnx.helper.make_node("If", ["input_ids"], ["y"], then_branch=outer))
    onnx.save(model, graph)
    assert '"../image.png" leaves the model\'s folder' in outcome(genai)


@pytest.mark.parametrize("key", ["offset", "length"])
@pytest.mark.parametrize("value", [-1, 2**40, 2**64 - 1, 2**64])
def test_a_false_size_or_offset_is_refused(genai, key, value):
    relocate(genai, **{key: str(value)})
    result = outcome(genai)
    assert "model.onnx" in result and ("cut off" in result or "damaged" in result)


def test_a_template_cannot_be_a_link_to_any_file(genai, tmp_path):
    (tmp_path / "secret").write_text("password")
    (template := Path(genai.folder, "chat_template.jinja")).unlink()
    template.symlink_to("../secret")
    assert "chat_template.jinja leaves the model's folder by a link" in outcome(genai)


@pytest.mark.parametrize("name", ["../outside", "/outside"])
def test_names_in_configs_stay_in_the_folder(tmp_path, name):
    trial = make_trial("multimodal", tmp_path)
    file = Path(trial.folder, "genai_config.json")
    text = file.read_text()
    keys = [(part, "filename") for part in ("decoder", "vision", "speech", "embedding", "draft")]
    keys += [(p, f"{k}_filename") for p in ("vision", "speech") for k in ("config", "adapter")]
    for part, key in keys:
        config = json.loads(text)
        config["model"].setdefault(part, {})[key] = name
        file.write_text(json.dumps(config))
        assert outcome(trial).startswith(f'the file name "{name}" leaves'), (part, key)
    (tmp_path / "sharded").mkdir()
    trial = make_trial("shards", tmp_path / "sharded")
    index = Path(trial.folder, "model.safetensors.index.json")
    index.write_text(json.dumps({"weight_map": {"lm_head.weight": name}}))
    assert outcome(trial).startswith("the file name")
