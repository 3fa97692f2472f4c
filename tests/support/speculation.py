"""Generators with speculative options, on whichever library `og` has in this process."""

import onnxruntime_genai as og


def speculating(model, options, search):
    params = og.GeneratorParams(model)
    params.set_search_options(**search)
    params.set_speculative_options(**options)
    return og.Generator(model, params)


def generate_with_stats(model, prompt, options, search):
    generator = speculating(model, options, search)
    generator.append_tokens(prompt)
    while not generator.is_done():
        generator.generate_next_token()
    return generator.get_sequence(0).tolist(), generator.get_speculative_stats()
