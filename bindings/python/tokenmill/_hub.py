"""Hub names: "org/model" or "org/model/sub/folder", in the cache that the command also fills."""

import contextlib
import json
import mmap
import posixpath
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)((?:/(?!\.\.?(?:/|$))[^/]+)*)/?", re.ASCII)
_GENAI_CONFIG = "genai_config.json"
_CHECKPOINT_CONFIG = "config.json"
_WEIGHTS_INDEX = "model.safetensors.index.json"
# How protobuf spells an ONNX tensor's entry "location", up to the length of its value.
_EXTERNAL_DATA = re.compile(rb"\n\x08location\x12([\x80-\xff]?)([\x00-\x7f])")


@dataclass
class _Folder:
    """A model's folder, on the hub or in the cache."""

    name: str
    files: set[str]
    open: Callable[[str], Path]  # downloads the file, if need be

    def needed_files(self, *, with_weights: bool) -> set[str]:
        """What the library reads if it is there. Fails if a file that must be there is not."""
        needed = {"tokenizer.json", "tokenizer_config.json"}
        if "chat_template" not in self._read("tokenizer_config.json"):
            needed.add("chat_template.jinja")
        needed |= self.files & {
            "special_tokens_map.json",
            "chat_template.jinja",
            "chat_template.json",
        }
        if _GENAI_CONFIG in self.files:
            needed.add(_GENAI_CONFIG)
            # A processor's steps are in these, unless the config names others.
            needed |= self.files & {"audio_processor_config.json", "processor_config.json"}
            weights = self._graph_files(self._read(_GENAI_CONFIG).get("model"))
        elif _CHECKPOINT_CONFIG in self.files:
            needed |= {_CHECKPOINT_CONFIG, "generation_config.json"}
            if self._read(_CHECKPOINT_CONFIG).keys() & {"vision_config", "num_mel_bins"}:
                needed |= {"preprocessor_config.json", "processor_config.json"}
            weights = self._checkpoint_files()
        else:
            raise RuntimeError(self._why_no_model())
        return needed.union(weights) if with_weights else needed

    def _read(self, file: str) -> dict[str, Any]:
        if file not in self.files:
            return {}
        try:
            return dict(json.loads(self.open(file).read_bytes()))
        except (TypeError, ValueError) as error:
            raise RuntimeError(f"{self.name}/{file} is not a JSON object: {error}") from error

    def _required(self, file: str) -> str:
        file = posixpath.normpath(file)
        if file not in self.files:
            raise RuntimeError(f"{self.name} lacks the file {file!r}")
        return file

    def _checkpoint_files(self) -> Iterator[str]:
        if _WEIGHTS_INDEX not in self.files:
            yield self._required("model.safetensors")
            return
        yield _WEIGHTS_INDEX
        for shard in self._read(_WEIGHTS_INDEX).get("weight_map", {}).values():
            yield self._required(shard)

    def _graph_files(self, part: object) -> Iterator[str]:
        """Each part of a model, such as its decoder or a stage of its pipeline, has a filename."""
        if isinstance(part, list):
            for item in part:
                yield from self._graph_files(item)
        for key, value in part.items() if isinstance(part, dict) else ():
            if not isinstance(value, str):
                yield from self._graph_files(value)
            elif key == "filename" and value:
                graph = self._required(value)
                yield graph
                for file in _external_data_files(self.open(graph)):
                    yield self._required(posixpath.join(posixpath.dirname(graph), file))
            elif key.endswith("_filename") and value in self.files:
                yield value

    def _why_no_model(self) -> str:
        configs = sorted(file for file in self.files if file.endswith(f"/{_GENAI_CONFIG}"))
        if not configs:
            return f"{self.name} has neither {_GENAI_CONFIG} nor {_CHECKPOINT_CONFIG}"
        choices = "".join(f"\n  {self.name}/{posixpath.dirname(file)}" for file in configs)
        return f"{self.name} keeps its models in subfolders; name one:{choices}"


def _external_data_files(graph: Path) -> set[str]:
    files = set()
    with graph.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for entry in _EXTERNAL_DATA.finditer(data):
            low, high = entry.groups()
            length = (low[0] & 0x7F) + (high[0] << 7) if low else high[0]
            files.add(data[entry.end() : entry.end() + length].decode(errors="replace"))
    return files


def _in_cache(repository: str, prefix: str, with_weights: bool) -> tuple[Path | None, bool]:
    """The cached folder if it can load, and whether the hub is known to have no more for it.

    Other tools fetch only what they need, and may leave out a file that changes the answers.
    """
    from huggingface_hub import try_to_load_from_cache

    def look_up(file: str) -> object:
        """A path, None, or the mark of a file that the hub lacks."""
        return try_to_load_from_cache(repository, prefix + file)

    config = look_up(_GENAI_CONFIG)
    config = config if isinstance(config, str) else look_up(_CHECKPOINT_CONFIG)
    if not isinstance(config, str):
        return None, False
    root = Path(config).parent
    files = {path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file()}
    try:
        needed = _Folder(str(root), files, root.joinpath).needed_files(with_weights=with_weights)
    except RuntimeError:
        return None, False
    return root, all(look_up(file) is not None for file in needed)


def _download(repository: str, prefix: str, with_weights: bool) -> Path:
    import huggingface_hub as hub
    from huggingface_hub.errors import EntryNotFoundError

    snapshot: Path | None = None  # the first file's, so that all are of one commit

    # Not snapshot_download, which answers a busy hub with whatever part the cache holds.
    def fetch(file: str) -> Path:
        nonlocal snapshot
        commit = snapshot.name if snapshot else None
        path = Path(hub.hf_hub_download(repository, prefix + file, revision=commit))
        snapshot = path.parents[(prefix + file).count("/")]
        return path

    paths = hub.list_repo_files(repository)
    files = {path.removeprefix(prefix) for path in paths if path.startswith(prefix)}
    folder = _Folder(f"{repository}/{prefix}".rstrip("/"), files, fetch)
    needed = folder.needed_files(with_weights=with_weights)
    for file in sorted(needed & files):
        fetch(file)
    # Being refused a file marks it as absent in the cache, so the hub is not asked again.
    for file in needed - files:
        with contextlib.suppress(EntryNotFoundError):
            fetch(file)
    return Path(str(snapshot), prefix)


def find_or_download(name: str, *, with_weights: bool) -> str | Path:
    """The folder of a hub name. Anything else comes back as it is, for the library to judge."""
    match = _HUB_NAME.fullmatch(name)
    if not match or Path(name).exists():
        return name
    repository, prefix = match[1], f"{match[2]}/".lstrip("/")
    cached = None
    try:
        cached, is_whole = _in_cache(repository, prefix, with_weights)
        if cached and is_whole:
            return cached
        # Under a folder that exists, it is far more likely a slip than a name to send to the hub.
        if not cached and Path(name.partition("/")[0]).is_dir():
            return name
        return _download(repository, prefix, with_weights)
    except Exception as error:  # the hub's client raises many kinds, by version and by transport
        if cached is None:
            raise RuntimeError(
                f'there is no folder "{name}", and no such model could be downloaded: {error}'
            ) from error
        warnings.warn(f"using the cached {name}, which may lack files: {error}", stacklevel=2)
        return cached
