"""Replicas of `tokenmill serve` on Ray Serve. It needs the extra `tokenmill[ray]`.

serve run tokenmill.ray:app model=HuggingFaceTB/SmolLM2-360M-Instruct replicas=2
"""

import asyncio
import contextlib
import hashlib
import json
import shlex
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

try:
    import aiohttp
    from ray import exceptions, serve
    from ray.serve.config import RequestRouterConfig
    from starlette.requests import Request
    from starlette.responses import JSONResponse, Response, StreamingResponse
except ImportError as error:
    raise ImportError(f'{error}. To get it: pip install "tokenmill[ray]"') from error

from tokenmill._local_server import LocalServer

__all__ = ["app"]

_ROUTER = "ray.serve.experimental.consistent_hash_router:ConsistentHashRouter"
_ATTEMPTS = 4
# These describe one connection, and are not for the next.
_HOP_HEADERS = {"connection", "content-length", "expect", "keep-alive", "transfer-encoding"}
_REPLICA_LOST = (exceptions.RayActorError, ConnectionError)


@dataclass(frozen=True, kw_only=True)
class _Settings:
    model: str
    replicas: int = 1
    threads: int = 1
    gpus: int = 0
    max_running: int = 32
    max_waiting: int = 256
    max_body_mib: int = 32
    prefix_characters: int = 1024
    flags: str = ""


class _Call(NamedTuple):
    method: str
    path: str
    headers: dict[str, str]
    body: bytes


class _Head(NamedTuple):
    status: int
    headers: dict[str, str]


def _passed_on(headers: Mapping[str, str]) -> dict[str, str]:
    lowered = {name.lower(): value for name, value in headers.items()}
    return {name: value for name, value in lowered.items() if name not in _HOP_HEADERS}


def _error(message: str, kind: str, code: str) -> dict[str, Any]:
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def _prefix_key(body: bytes, characters: int) -> str:
    """Equal for a conversation's turns, and for prompts that start alike. Empty for no prompt."""
    try:
        request = json.loads(body)
        start = request.get("prompt_cache_key") or request.get("prompt")
        if not start:
            roles = [message["role"] for message in request["messages"]]
            start = request["messages"][: roles.index("user") + 1]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return ""  # the replica will say what is wrong with it
    parts = [request.get("model"), request.get("cache_salt"), json.dumps(start)[:characters]]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


class _Replica:
    """Holds an engine, as a server process that lives and dies with it."""

    def __init__(self, settings: _Settings) -> None:
        self._server = LocalServer(
            f"--model={settings.model}",
            f"--threads={settings.threads}",
            f"--max-running={settings.max_running}",
            f"--max-body-mib={settings.max_body_mib}",
            *(["--device=cuda"] if settings.gpus else []),
            *shlex.split(settings.flags),
        )

    async def forward(self, call: _Call) -> AsyncIterator[_Head | bytes]:
        address = self._server.address + call.path
        try:
            async with aiohttp.request(
                call.method,
                address,
                headers=call.headers,
                data=call.body or None,
                timeout=aiohttp.ClientTimeout(total=None),
                allow_redirects=False,
            ) as response:
                yield _Head(response.status, _passed_on(response.headers))
                async for chunk in response.content.iter_any():
                    yield chunk
        except aiohttp.ClientError as error:
            raise ConnectionError(str(error)) from None


class _Gateway:
    """Sends each request to the replica that has its prefix, and again if that one is lost."""

    def __init__(self, replicas: Any, settings: _Settings) -> None:
        self._replicas = replicas
        self._settings = settings

    async def __call__(self, request: Request) -> Response:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > self._settings.max_body_mib << 20:
                message = f"the request's body is beyond {self._settings.max_body_mib} MiB"
                return JSONResponse(
                    _error(message, "invalid_request_error", "request_too_large"), 413
                )
        path = "/" + request.url.path.removeprefix(request.scope.get("root_path", "")).lstrip("/")
        call = _Call(request.method, path, _passed_on(request.headers), bytes(body))
        key = _prefix_key(call.body, self._settings.prefix_characters)
        for attempt in range(_ATTEMPTS):
            try:
                return await self._ask(call, key)
            except serve.exceptions.BackPressureError:
                error = _error("every replica is busy", "rate_limit_error", "queue_full")
                return JSONResponse(error, 429, {"Retry-After": "1"})
            except _REPLICA_LOST:
                await asyncio.sleep(0.25 * attempt)  # for the news to reach the router
        error = _error(f"{_ATTEMPTS} replicas in turn were lost", "server_error", "replica_lost")
        return JSONResponse(error, 503, {"Retry-After": "1"})

    async def _ask(self, call: _Call, key: str) -> Response:
        parts = self._replicas.options(stream=True, session_id=key).forward.remote(call)
        with contextlib.ExitStack() as unless_streamed:
            unless_streamed.callback(parts.cancel)
            status, headers = await anext(parts)
            if headers.get("content-type") != "text/event-stream":
                return Response(b"".join([part async for part in parts]), status, headers)
            unless_streamed.pop_all()
        return StreamingResponse(_events(parts), status, headers)


async def _events(parts: Any) -> AsyncIterator[bytes]:
    """Whole events only, so that an error can follow any of them."""
    unfinished = b""
    try:
        async for part in parts:
            events, ending, unfinished = (unfinished + part).rpartition(b"\n\n")
            yield events + ending
    except _REPLICA_LOST:
        message = "the replica was lost in the middle of the reply; send the request again"
        yield f"data: {json.dumps(_error(message, 'server_error', 'replica_lost'))}\n\n".encode()
    finally:
        parts.cancel()


def app(arguments: Mapping[str, Any]) -> Any:
    """The application, for `serve.run` or `serve run`. docs/ray.md lists the arguments."""
    kinds: dict[str, Any] = {field.name: field.type for field in fields(_Settings)}
    if unknown := sorted(set(arguments) - set(kinds)):
        raise ValueError(f"there is no argument {unknown[0]!r}; they are {', '.join(kinds)}")
    if "model" not in arguments:
        raise ValueError("the argument 'model' is required: a folder, or a hub name")
    settings = _Settings(**{name: kinds[name](value) for name, value in arguments.items()})
    replicas = serve.deployment(
        name="replica",
        num_replicas=settings.replicas,
        max_ongoing_requests=settings.max_running,
        max_queued_requests=settings.max_waiting,
        ray_actor_options={"num_cpus": settings.threads, "num_gpus": settings.gpus},
        request_router_config=RequestRouterConfig(request_router_class=_ROUTER),
    )(_Replica)
    gateway = serve.deployment(
        name="gateway",
        # More than can run or wait, so that the replicas' queue is the one that fills.
        max_ongoing_requests=2 * (settings.replicas * settings.max_running + settings.max_waiting),
        ray_actor_options={"num_cpus": 0},
    )(_Gateway)
    return gateway.bind(replicas.bind(settings), settings)
