"""The file is replaced whole, a bad one is harmless, and those of version 1 keep opening."""

import signal
import struct
import subprocess
import sys
from pathlib import Path

import pytest

import tokenmill
from support import smolvlm
from support.command import environment
from support.pinned import pinned_case, pinned_chat, pinned_model
from support.python_process import PACKAGES, python
from support.saved_files import forgeries, read_state, sealed, write_state
from support.saving import CASES, PICTURE, generate, load

GREEDY = CASES["greedy"]
VERSION_1 = Path(__file__).parent / "version_1"
GROW_AND_SAVE = """
import resource, signal, sys, tokenmill
model = tokenmill.Model(sys.argv[1])
generator = tokenmill.Generator.resume(model, tokenmill.GeneratorParams(model), sys.argv[2])
generator.append_tokens([20] * 200)
{}
try:
    generator.save(sys.argv[2])
except RuntimeError as error:
    print(error)
generator.generate_next_token()
"""


@pytest.fixture
def file(tmp_path):
    GREEDY.generator().save(tmp_path / "state")
    return tmp_path / "state"


def test_a_kill_in_mid_save_leaves_the_old_file(file):
    old = file.read_bytes()
    # The kernel kills the process at the write that passes this size.
    limits = f"""
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, ({len(old)}, {len(old)}))"""
    result = python("-c", GROW_AND_SAVE.format(limits), GREEDY.folder(), file)
    assert result.returncode == -signal.SIGXFSZ
    assert file.read_bytes() == old


def test_a_full_disk_leaves_the_old_file_and_nothing_else(file, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    steps = f"""mount -t tmpfs -o size={3 * file.stat().st_size} none disk && cp state disk &&
        "$@" && cmp state disk/state && ls -A disk"""
    job = [sys.executable, "-c", GROW_AND_SAVE.format(""), GREEDY.folder(), "disk/state"]
    result = subprocess.run(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", steps, "sh", *job],
        cwd=tmp_path,
        env=environment(PYTHONPATH=PACKAGES),
        capture_output=True,
        text=True,
    )
    assert result.stdout == "cannot write disk/state: No space left on device\nstate\n", result


def test_a_new_file_is_private_and_an_old_one_keeps_its_mode_and_links(file, tmp_path):
    assert file.stat().st_mode & 0o777 == 0o600
    file.chmod(0o640)
    old = file.read_bytes()
    (tmp_path / "link").symlink_to(file)
    CASES["sampled"].generator().save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert file.read_bytes() != old
    assert file.stat().st_mode & 0o777 == 0o640


def test_only_a_file_is_replaced(tmp_path):
    subprocess.run(["mkfifo", tmp_path / "pipe"], check=True)
    for path in tmp_path, tmp_path / "pipe":
        with pytest.raises(RuntimeError, match=f"cannot write {path}: it is not a file"):
            GREEDY.generator().save(path)


def test_a_file_that_is_cut_off_or_has_any_wrong_bit_is_refused(file):
    model, _ = GREEDY.load()
    params, whole = GREEDY.params(model), file.read_bytes()

    def refused(contents, reason):
        file.write_bytes(contents)
        with pytest.raises(RuntimeError, match=f"cannot resume {file}: {reason}"):
            tokenmill.Generator.resume(model, params, file)

    for at in [*range(100), *range(100, len(whole), 97), *range(len(whole) - 9, len(whole))]:
        refused(whole[:at], "it is cut off")
        refused(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :], "it ")
    refused(whole + b"\n", "it is cut off or damaged")
    refused(b'[{"role": "user"}]', "it is not a conversation that Tokenmill saved")
    refused(sealed(whole[:8] + struct.pack("<Q", 2) + whole[16:-8]), "it has version 2 of the")


def try_forgeries(file, use):
    """Each has a right checksum, and must give an error or some result, and never a crash."""
    outcomes = set()
    for forged in forgeries(read_state(file)):
        try:
            use(write_state(file, forged))
            outcomes.add("used")
        except RuntimeError as error:
            assert "memory" not in str(error)
            outcomes.add("refused")
    assert outcomes == {"used", "refused"}


@pytest.mark.parametrize(
    "name",
    [
        "a padded batch",
        "beams",
        "a passed window",
        "forced tokens",
        "a draft",
        "adapters",
        "ONNX Runtime's beams",
        "recurrent state",
        "part of an image",
        "speech",
    ],
)
def test_no_number_in_a_generators_file_is_trusted(name, file):
    case = CASES[name]
    case.generator().save(file)
    model, adapters = case.load()
    params = case.params(model)

    def use(forged):
        generator = tokenmill.Generator.resume(model, params, forged, adapters=adapters)
        generate(generator, 2)
        generator.get_input("attention_mask" if name != "speech" else "input_ids")
        if "batch_size" not in case.search:
            generator.rewind_to(generator.token_count() - 1)
            generate(generator, 1)

    try_forgeries(file, use)


def test_no_number_in_a_chats_file_is_trusted(file):
    chat = tokenmill.Chat(load(smolvlm.tiny_checkpoint()), max_new_tokens=1)
    chat.send("What?", images=[PICTURE]).read()
    chat.save(file)
    try_forgeries(
        file, lambda f: tokenmill.Chat.resume(chat.model, f, max_new_tokens=1).send().read()
    )


@pytest.mark.parametrize("kv", ["fp32", "fp16"])
def test_files_of_version_1_keep_opening(kv, tmp_path):
    case = pinned_case(pinned_model(tmp_path / "model"))
    resumed = case.resume(VERSION_1 / "generator", kv=kv)
    assert generate(resumed, 8) == generate(case.generator(kv=kv), 8)

    model, _ = case.load(kv=kv)
    chat, expected = tokenmill.Chat.resume(model, VERSION_1 / "chat"), pinned_chat(model)
    assert chat.history == expected.history
    assert chat.send("E?").read() == expected.send("E?").read() != ""
