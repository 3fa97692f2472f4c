"""Guided generation, in GenAI's module or in ours."""

import importlib


def guided_tokens(module_name, folder, kind, data):
    module = importlib.import_module(module_name)
    model = module.Model(folder)
    params = module.GeneratorParams(model)
    params.set_search_options(max_length=40)
    params.set_guidance(kind, data)
    generator = module.Generator(model, params)
    generator.append_tokens([5, 6])
    while not generator.is_done():
        generator.generate_next_token()
    return generator.get_sequence(0).tolist()
