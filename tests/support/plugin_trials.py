"""Tries the provider library of tests/backends/ort on a module: ours or GenAI's.

The arguments are the module's name, a model's folder and JSON: a list of trials. A trial is the
library's name and some calls on a config. The library prints what it is given.
"""

import importlib
import json
import os
import sys

from support.paths import BUILD

PLUGIN = BUILD / "tests" / "libplugin_provider.so"


def main():
    module, folder, trials = importlib.import_module(sys.argv[1]), sys.argv[2], sys.argv[3]
    for library, calls in json.loads(trials):
        module.register_execution_provider_library(library, str(PLUGIN))
        try:
            config = module.Config(folder)
            for name, *arguments in calls:
                getattr(config, name)(*arguments)
            model = module.Model(config)
            generator = module.Generator(model, module.GeneratorParams(model))
            generator.append_tokens([1, 2, 3])
            print("token", generator.get_logits().argmax(), flush=True)
            del generator, model
        except RuntimeError:
            print("refused", flush=True)
        module.unregister_execution_provider_library(library)
    os._exit(0)  # GenAI can crash at exit once it has unloaded a library


if __name__ == "__main__":
    main()
