"""Runs generators of one model at once, so that they share steps.

It calls the C ABI, because GenAI's Python module holds the interpreter's lock while a model runs.
"""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from ctypes import POINTER, c_float, c_int32, cast

import numpy as np

from support.c_calls import Library, array
from support.paths import LIBRARY


def outputs_on_threads(folder, jobs, name=None):
    """A job is token lists to append, and an adapter file or None. Gives for each job the last
    logits after each append, or the fp32 output of that name. The backend is ONNX Runtime."""
    oga = Library(LIBRARY)
    config = oga.new("CreateConfig", bytes(folder))
    overlay = {"model": {"decoder": {"session_options": {"tokenmill.backend": "ort"}}}}
    oga.call("ConfigOverlay", config, json.dumps(overlay).encode())
    model = oga.new("CreateModelFromConfig", config)
    params, adapters = oga.new("CreateGeneratorParams", model), oga.new("CreateAdapters", model)
    for file in {file for _, file in jobs if file}:
        oga.call("LoadAdapter", adapters, bytes(file), bytes(file))
    all_ready = threading.Barrier(len(jobs), timeout=60)

    def read(generator):
        if name:
            tensor = oga.new("Generator_GetOutput", generator, name.encode())
        else:
            tensor = oga.new("Generator_GetLogits", generator)
        data = cast(oga.new("TensorGetData", tensor), POINTER(c_float))
        values = np.ctypeslib.as_array(data, oga.describe(tensor)[1]).copy()
        oga.value(None, "DestroyTensor", tensor)
        return values

    def run(appends, file):
        generator = oga.new("CreateGenerator", model, params)
        if file:
            oga.call("SetActiveAdapter", generator, adapters, bytes(file))
        outputs = []
        for tokens in appends:
            all_ready.wait()
            oga.call("Generator_AppendTokens", generator, *array(c_int32, tokens))
            outputs.append(read(generator))
        oga.value(None, "DestroyGenerator", generator)
        return outputs

    with ThreadPoolExecutor(len(jobs)) as pool:
        results = list(pool.map(run, *zip(*jobs, strict=True)))
    handles = {"Adapters": adapters, "GeneratorParams": params, "Model": model, "Config": config}
    for kind, handle in handles.items():
        oga.value(None, f"Destroy{kind}", handle)
    return results
