import json
import os
import pty
import random
import resource
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx
import pytest
from huggingface_hub import hf_hub_download, scan_cache_dir, snapshot_download

from support.command import TIMEOUT, error_of, output_of, read_until, started
from support.mock_hub import (
    REPOSITORY,
    MockHub,
    altered,
    drop_after,
    etag,
    hang_up,
    refuse,
    self_signed,
    stall_after,
)
from support.paths import COMMAND

WEIGHTS = "model.safetensors"
CHECKPOINT = {
    "config.json": b"{}",
    "generation_config.json": b'{"eos_token_id": 2}',
    WEIGHTS: random.Random(0).randbytes(50_000),
    "tokenizer.json": b'{"model": {}}',
    "tokenizer_config.json": b'{"chat_template": "x"}',
}
UNNEEDED = dict.fromkeys(
    ["README.md", "pytorch_model.bin", "consolidated.safetensors", "onnx/model.onnx"], b"unneeded"
)


@pytest.fixture(autouse=True)
def checkpoint_on_the_hub(hub):
    hub.files = UNNEEDED | CHECKPOINT


def pull(env, *arguments):
    """The files of the folder that the command names."""
    folder = Path(output_of("pull", *(arguments or [REPOSITORY]), env=env).removesuffix("\n"))
    files = (file for file in folder.rglob("*") if not file.is_dir())
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


def cache(env):
    return Path(env["HF_HOME"]) / "hub"


def blob(env, suffix=""):
    path = cache(env) / "models--org--model" / "blobs" / (etag(CHECKPOINT[WEIGHTS]) + suffix)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def assert_nothing_published(env):
    assert not blob(env).exists()
    assert [path.name for path in blob(env).parents[1].iterdir()] == ["blobs"]


def graph_with_data(in_initializer, in_branch):
    def tensor(location):
        result = onnx.TensorProto(name=location, data_location=onnx.TensorProto.EXTERNAL)
        result.external_data.add(key="location", value=location)
        result.external_data.add(key="offset", value="0")
        return result

    constant = onnx.helper.make_node("Constant", [], ["c"], value=tensor(in_branch))
    branch = onnx.helper.make_graph([constant], "branch", [], [])
    choice = onnx.helper.make_node("If", ["x"], ["y"], then_branch=branch)
    model = onnx.helper.make_model(
        onnx.helper.make_graph([choice], "main", [], [], [tensor(in_initializer)])
    )
    model.metadata_props.add(key="location", value="README.md")
    return model.SerializeToString()


def genai_files(graph="model.onnx", data="model.onnx.data"):
    return {
        "genai_config.json": json.dumps({"model": {"decoder": {"filename": graph}}}).encode(),
        graph: graph_with_data(data, "tables/rotary"),
        data: b"weights" * 1000,
        "tables/rotary": b"",
        "tokenizer.json": b"{}",
        "chat_template.jinja": b"template",
    }


def test_takes_only_what_a_checkpoint_needs_and_only_once(hub, env):
    assert pull(env) == pull(env) == CHECKPOINT
    assert sorted(hub.downloads()) == sorted(CHECKPOINT)


def test_takes_the_processors_files_of_a_checkpoint_for_images(hub, env):
    files = ["preprocessor_config.json", "processor_config.json", "chat_template.json"]
    needed = CHECKPOINT | dict.fromkeys(files, b"{}") | {"config.json": b'{"vision_config": {}}'}
    hub.files = UNNEEDED | needed
    assert pull(env) == needed


def test_takes_a_multimodal_folders_graphs_adapters_and_processor_configs(hub, env):
    needed = genai_files() | {"vision.onnx": graph_with_data("vision.data", "tables/rotary")}
    extras = ["vision.data", "vision.onnx_adapter", "processor_config.json", "sounds.json"]
    sections = {
        "decoder": {"filename": "model.onnx"},
        "vision": {"filename": "vision.onnx", "adapter_filename": "vision.onnx_adapter"},
        "speech": {"config_filename": "sounds.json"},
    }
    needed |= dict.fromkeys(extras, b"{}")
    needed["genai_config.json"] = json.dumps({"model": sections}).encode()
    hub.files = UNNEEDED | needed
    assert pull(env) == needed


def test_takes_the_shards_in_the_index(hub, env):
    index = {"weight_map": {"a": "1.safetensors", "b": "2.safetensors", "c": "1.safetensors"}}
    needed = {name: content for name, content in CHECKPOINT.items() if name != WEIGHTS}
    needed |= {"1.safetensors": b"1", "2.safetensors": b"2"}
    needed[WEIGHTS + ".index.json"] = json.dumps(index).encode()
    hub.files |= needed
    assert pull(env) == needed


def test_takes_a_subfolder_with_any_file_names(hub, env):
    needed = genai_files(graph="phi 3+é#1?.onnx", data="100% blob")
    hub.files |= {
        f"cpu/int 4/{name}": data for name, data in (needed | CHECKPOINT | needed).items()
    }
    extras = {"tokenizer_config.json": CHECKPOINT["tokenizer_config.json"]}
    assert pull(env, f"{REPOSITORY}/cpu/int 4/") == needed | extras


def test_takes_what_whisper_needs_in_either_form(hub, env):
    checkpoint = CHECKPOINT | {
        "config.json": b'{"num_mel_bins": 80}',
        "preprocessor_config.json": b"{}",
    }
    graphs = {part: {"filename": f"{part}.onnx"} for part in ("encoder", "decoder")}
    folder = genai_files("encoder.onnx", "encoder.data") | genai_files("decoder.onnx")
    folder["genai_config.json"] = json.dumps({"model": graphs}).encode()
    folder["audio_processor_config.json"] = b"{}"
    hub.files |= checkpoint | {f"onnx/{name}": data for name, data in folder.items()}
    assert pull(env) == checkpoint
    assert pull(env, f"{REPOSITORY}/onnx") == folder


def test_takes_named_files(env):
    names = ["README.md", "onnx/model.onnx"]
    assert pull(env, REPOSITORY, *names) == {name: UNNEEDED[name] for name in names}
    assert "has no file absent.txt" in error_of("pull", REPOSITORY, "absent.txt", env=env)


def test_lists_the_subfolders_when_the_root_has_no_model(hub, env):
    hub.files = dict.fromkeys(
        ["config.json", "a/b/genai_config.json", "c/genai_config.json"], b"{}"
    )
    assert "  org/model/a/b\n  org/model/c\n" in error_of("pull", REPOSITORY, env=env)
    assert "org/model/d has neither" in error_of("pull", f"{REPOSITORY}/d", env=env)


def test_huggingface_hub_reads_the_result(hub, env):
    folder = output_of("pull", REPOSITORY, env=env).strip()
    assert snapshot_download(REPOSITORY, cache_dir=cache(env), local_files_only=True) == folder
    weights = hf_hub_download(REPOSITORY, WEIGHTS, cache_dir=cache(env), local_files_only=True)
    assert Path(weights).readlink() == Path("../../blobs") / blob(env).name
    scan = scan_cache_dir(cache(env))
    assert not scan.warnings
    assert [repository.refs["main"].commit_hash for repository in scan.repos] == [hub.commit]


def test_a_new_commit_reuses_unchanged_files(hub, env):
    pull(env)
    hub.commit, hub.files["config.json"], hub.requests = "d1" * 20, b"{ }", []
    assert pull(env)["config.json"] == b"{ }"
    assert hub.downloads() == ["config.json"]
    assert hub.commit in output_of("pull", REPOSITORY, env=env | {"HF_HUB_OFFLINE": "1"})


def test_resumes_after_dropped_connections_and_a_busy_server(hub, env):
    hub.faults[WEIGHTS] = [drop_after(10_000), refuse(503), drop_after(5_000)]
    assert pull(env) == CHECKPOINT
    assert hub.ranges(WEIGHTS) == [None, "bytes=10000-", "bytes=10000-", "bytes=15000-"]


def test_the_listing_survives_dropped_connections_and_a_busy_server(hub, env):
    hub.faults = {"revision": [hang_up, refuse(429)], "tree": [drop_after(20), refuse(502)]}
    assert pull(env) == CHECKPOINT


@pytest.mark.parametrize("headers", [{"Retry-After": 1}, {"RateLimit": '"resolvers";r=0;t=1'}])
def test_waits_as_long_as_a_429_asks(hub, env, headers):
    hub.faults[WEIGHTS] = [refuse(429, headers)]
    assert pull(env) == CHECKPOINT
    refused, served = (request.time for request in hub.requests if request.file == WEIGHTS)
    assert served - refused >= 1


def test_does_not_wait_for_hours(hub, env):
    hub.faults[WEIGHTS] = [refuse(429, {"Retry-After": 7200})]
    assert "429, and asks for a wait of 7200 seconds" in error_of("pull", REPOSITORY, env=env)


def test_a_file_larger_than_the_disk_is_refused_before_it_fills(hub, env):
    hub.listed_sizes[WEIGHTS] = 9 * 10**17
    error = error_of("pull", REPOSITORY, env=env)
    assert f"too little disk space: {WEIGHTS} needs 900000.0 TB more, and {cache(env)}" in error
    assert WEIGHTS not in hub.downloads()


def test_a_disk_that_fills_keeps_what_came_for_the_next_pull(hub, env):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    # Python ignores the limit's signal, so the write fails, as on a full disk.
    options = {"preexec_fn": limit_files, "restore_signals": False, "timeout": TIMEOUT}
    result = subprocess.run([COMMAND, "pull", REPOSITORY], env=env, capture_output=True, **options)
    assert result.returncode == 1
    assert f"cannot write {blob(env, '.incomplete')}: File too large" in result.stderr.decode()
    assert_nothing_published(env)
    assert pull(env) == CHECKPOINT
    assert hub.ranges(WEIGHTS) == [None, "bytes=20000-"]


def test_pulls_at_once_download_each_file_once(hub, env):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(pull, [env] * 4)) == [CHECKPOINT] * 4
    assert sorted(hub.downloads()) == sorted(CHECKPOINT)


def test_gives_up_when_tries_get_no_further(hub, env):
    hub.faults[WEIGHTS] = [drop_after(10_000), *[drop_after(0)] * 9]
    assert WEIGHTS in error_of("pull", REPOSITORY, env=env).splitlines()[-1]
    assert_nothing_published(env)
    assert blob(env, ".incomplete").stat().st_size == 10_000


def test_a_killed_download_does_not_count_and_a_waiting_one_resumes_it(hub, env):
    hub.faults[WEIGHTS] = [stall_after(20_000)]
    partial, deadline = blob(env, ".incomplete"), time.monotonic() + TIMEOUT
    with started("pull", REPOSITORY, env=env) as first:
        while not (partial.exists() and partial.stat().st_size == 20_000):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        assert_nothing_published(env)
        with started("pull", REPOSITORY, env=env) as second:
            read_until(second.stderr.fileno(), b"Waiting for another process")
            first.kill()
            assert second.wait(TIMEOUT) == 0
    assert hub.ranges(WEIGHTS) == [None, "bytes=20000-"]
    assert blob(env).read_bytes() == CHECKPOINT[WEIGHTS]


@pytest.mark.parametrize(
    ("suffix", "left", "honours_ranges", "ranges"),
    [
        (".incomplete", CHECKPOINT[WEIGHTS][:7], False, ["bytes=7-"]),
        (".incomplete", CHECKPOINT[WEIGHTS], True, []),
        (".incomplete", b"rubbish", True, ["bytes=7-", None]),
        (".incomplete", bytes(60_000), True, [None]),
        ("", bytes(50_000), True, [None]),
    ],
    ids=["range ignored", "all there", "wrong start", "too long", "damaged blob"],
)
def test_recovers_from_what_was_left(hub, env, suffix, left, honours_ranges, ranges):
    blob(env, suffix).write_bytes(left)
    hub.honours_ranges = honours_ranges
    assert pull(env) == CHECKPOINT
    assert hub.ranges(WEIGHTS) == ranges


@pytest.mark.parametrize("file", [WEIGHTS, "config.json"])
@pytest.mark.parametrize("change", [lambda body: body[::-1], lambda body: body * 2])
def test_refuses_wrong_bytes(hub, env, file, change):
    hub.faults[file] = [altered(change)]
    assert file in error_of("pull", REPOSITORY, env=env).splitlines()[-1]
    assert_nothing_published(env)
    assert not list(cache(env).rglob("*.incomplete"))


def test_the_hub_cannot_choose_where_files_go(hub, env, tmp_path):
    outside = "../../../../escaped"
    hub.listed_hashes[WEIGHTS] = outside
    assert f"no hash for {WEIGHTS}" in error_of("pull", REPOSITORY, env=env)
    for files in genai_files(graph=outside), genai_files(data=outside):
        hub.files = files
        assert outside in error_of("pull", REPOSITORY, env=env)
    hub.commit = outside
    assert "commit" in error_of("pull", REPOSITORY, env=env)
    assert not list(tmp_path.rglob("escaped*"))


def test_a_gated_model_needs_a_token_which_stays_with_the_hub(hub, env):
    hub.token = "hf_secret"
    assert "HF_TOKEN" in error_of("pull", REPOSITORY, env=env)
    error = error_of("pull", REPOSITORY, env=env | {"HF_TOKEN": "hf_wrong"})
    assert "org/model" in error and "gated" in error and "hf_wrong" not in error
    with MockHub() as hub.storage:
        hub.storage.files = hub.files
        assert pull(env | {"HF_TOKEN": hub.token}) == CHECKPOINT
    assert {request.authorization for request in hub.storage.requests} == {None}


def test_reads_the_token_file(hub, env):
    hub.token = "hf_secret"
    cache(env).mkdir(parents=True)
    (cache(env).parent / "token").write_bytes(b"\xef\xbb\xbfhf_secret\r\n")
    assert pull(env) == CHECKPOINT


def test_hf_hub_cache_wins_over_hf_home(env, tmp_path):
    folder = output_of("pull", REPOSITORY, env=env | {"HF_HUB_CACHE": str(tmp_path / "other")})
    assert folder.startswith(str(tmp_path / "other" / "models--org--model" / "snapshots"))


def test_offline_uses_the_cache_alone(hub, env):
    offline = env | {"HF_HUB_OFFLINE": "True"}
    error = error_of("pull", REPOSITORY, env=offline)
    assert REPOSITORY in error and "HF_HUB_OFFLINE" in error
    assert not hub.requests
    pull(env)
    hub.requests.clear()
    assert pull(offline) == CHECKPOINT
    assert not hub.requests


@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY", "ALL_PROXY"])
def test_goes_through_a_proxy_unless_exempt(hub, env, variable):
    with MockHub() as proxy:
        proxy.files = hub.files
        env[variable] = proxy.url
        assert pull(env) == CHECKPOINT
        assert proxy.requests[0].target.startswith(hub.url) and not hub.requests
        proxy.requests.clear()
        assert pull(env | {"NO_PROXY": "127.0.0.1"}) == CHECKPOINT
        assert not proxy.requests


def test_trusts_the_named_certificates_and_no_others(env, tmp_path):
    certificate, tls = self_signed(tmp_path)
    with MockHub(tls) as hub:
        hub.files, env["HF_ENDPOINT"] = CHECKPOINT, hub.url
        assert "certificate" in error_of("pull", REPOSITORY, env=env)
        for variable in "SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE":
            assert pull(env | {variable: str(certificate)}) == CHECKPOINT
        assert pull(env | {"SSL_CERT_DIR": str(tmp_path)}) == CHECKPOINT


@pytest.mark.parametrize("name", ["org/unknown", "model", "org/../model", "org/a--b", "/org/model"])
def test_a_bad_name_is_named(env, name):
    assert name in error_of("pull", name, env=env)
    assert not cache(env).exists()


def test_no_network_names_the_url(env):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = env["HF_ENDPOINT"] = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert f"{url}/api/models/{REPOSITORY}" in error_of("pull", REPOSITORY, env=env)


def test_progress_is_a_bar_only_on_a_terminal(env):
    screen, terminal = pty.openpty()
    with started("pull", REPOSITORY, env=env, stderr=terminal) as process:
        assert "\r[####" in read_until(screen, b"100%  50.0 kB of 50.0 kB")
        assert process.wait(TIMEOUT) == 0
    os.close(screen)
    os.close(terminal)
    blob(env).unlink()
    with started("pull", REPOSITORY, env=env) as process:
        assert process.stderr.read() == b"Downloading model.safetensors (50.0 kB)\n"
