"""A conversation in the terminal. Usage: chat.py MODEL, a folder or a hub name."""

import sys

import tokenmill

chat = tokenmill.Chat(sys.argv[1], system="Answer briefly.", max_new_tokens=200)
for line in sys.stdin:
    reply = chat.send(line.strip())
    for text in reply:
        print(text, end="", flush=True)
    print(f"\n[{reply.stop_reason}: {reply.usage.generated_tokens} tokens]")
