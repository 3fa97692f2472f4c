"""The token loop, with GenAI's classes. Usage: generate.py MODEL, a folder or a hub name."""

import json
import sys

import tokenmill as og

model = og.Model(sys.argv[1])
tokenizer = og.Tokenizer(model)
messages = [{"role": "user", "content": "What is the capital of France?"}]
prompt = tokenizer.encode(tokenizer.apply_chat_template(json.dumps(messages)))

params = og.GeneratorParams(model)
params.set_search_options(max_length=len(prompt) + 50)
generator = og.Generator(model, params)
generator.append_tokens(prompt)

stream = tokenizer.create_stream()
while not generator.is_done():
    generator.generate_next_token()
    print(stream.decode(generator.get_next_tokens()[0]), end="", flush=True)
print()
