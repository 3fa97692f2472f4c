import subprocess

import pytest

from support.paths import ROOT

CHAT = """
import sys, tokenmill
model = tokenmill.Model(sys.argv[1])
tokenizer = tokenmill.Tokenizer(model)
generator = tokenmill.Generator(model, tokenmill.GeneratorParams(model))
generator.append_tokens(tokenizer.encode("The capital of France is"))
generator.generate_next_token()
print(tokenizer.decode(generator.get_next_tokens()))
"""


@pytest.mark.whole_build
def test_pip_builds_the_last_commit_in_a_clean_venv(python311, model, tmp_path):
    def alone(program, *arguments):
        command = [tmp_path / "venv/bin" / program, *arguments]
        return subprocess.check_output(command, env={}, cwd=tmp_path, text=True)

    subprocess.run([python311, "-m", "venv", tmp_path / "venv"], check=True)
    # pip removes its clone afterwards, and with it the tools and libraries that the build fetched.
    subprocess.run([tmp_path / "venv/bin/pip", "install", f"git+{ROOT.as_uri()}"], check=True)
    assert "Paris" in alone("python", "-c", CHAT, model)
    assert "Paris" in alone("tokenmill", "run", "-m", model, "What is the capital of France?")
