"""Runs two replicas on a local Ray, kills one under load, and writes down what clients saw.

It is started in a network namespace of its own, where there is nothing but loopback.
"""

import fcntl
import json
import os
import signal
import socket
import struct
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openai
import ray
from ray import serve

import tokenmill.ray

SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def servers():
    """The process id of each replica's server, with the replica's. They share our namespace."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        try:
            is_ours = (process / "ns/net").readlink() == Path("/proc/self/ns/net").readlink()
            if is_ours and b"serve\0--port=0" in (process / "cmdline").read_bytes():
                found[int(process.name)] = int((process / "stat").read_text().split()[3])
        except OSError:
            continue  # it has just ended, or is another user's
    return found


def main(model, scratch):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    ray.init(
        num_cpus=2,
        include_dashboard=False,
        object_store_memory=80 << 20,
        _node_ip_address="127.0.0.1",
        _temp_dir=scratch,
    )
    serve.run(tokenmill.ray.app({"model": model, "replicas": "2", "flags": "--name test"}))
    client = openai.OpenAI(base_url="http://127.0.0.1:8000/v1", api_key="none", max_retries=0)

    def create(*texts, **parameters):
        messages = [{"role": "user", "content": text} for text in texts]
        return client.chat.completions.create(model="test", messages=messages, **parameters)

    def cached(*texts):
        return create(*texts).usage.prompt_tokens_details.cached_tokens

    def outcome(index):
        try:
            if index % 2:
                return create(f"{index}<forever>", max_tokens=600).choices[0].finish_reason
            *_, last = create(f"{index}<forever>", max_tokens=600, stream=True)
            return last.choices[0].finish_reason
        except openai.APIError as error:
            return f"{'whole' if index % 2 else 'stream'}: {error.code}"

    openings = [f"{index}" * 80 for index in range(10)]
    seen = {"models": [model.id for model in client.models.list()]}
    seen["first"] = [cached(opening) for opening in openings]
    seen["later"] = [cached(opening, "More") for opening in openings]

    before = servers()
    lost_server, lost_replica = min(before.items())
    with ThreadPoolExecutor(8) as pool:
        outcomes = [pool.submit(outcome, index) for index in range(32)]
        outcomes[0].result()
        os.kill(lost_replica, signal.SIGKILL)
    seen["outcomes"] = [future.result() for future in outcomes]

    deadline = time.monotonic() + 90
    while (len(servers()) < 2 or lost_server in servers()) and time.monotonic() < deadline:
        time.sleep(0.2)
    seen["servers"] = [len(before), len(servers()), len(before.keys() & servers().keys())]
    seen["after"] = [create(f"{index}<count>").choices[0].message.content for index in range(6)]
    Path(scratch, "seen.json").write_text(json.dumps(seen))
    ray.shutdown()


if __name__ == "__main__":
    main(*sys.argv[1:])
