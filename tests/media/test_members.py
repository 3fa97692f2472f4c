"""The C++ classes for images and audio give GenAI's answers."""

import subprocess

from support.media_answers import NEW_TOKENS, PROMPTS, media_facts
from support.paths import BUILD


def test_each_way_to_load_process_and_decode():
    facts = media_facts()
    arguments = [
        facts["folder"],
        facts["image"],
        facts["audio"],
        *PROMPTS.values(),
        str(NEW_TOKENS),
    ]
    printed = subprocess.check_output([BUILD / "tests" / "media_members", *arguments])
    texts = [facts["answers"][kind]["text"] for kind in PROMPTS]
    assert len(set(texts)) == 3
    assert printed.decode() == "".join(text * 2 for text in texts) * 2
