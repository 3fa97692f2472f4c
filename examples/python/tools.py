"""Lets a model call a function. Usage: tools.py MODEL, one whose chat template takes tools."""

import sys

import tokenmill

WEATHER = {
    "name": "weather",
    "description": "Today's weather in a city",
    "parameters": {
        "type": "object",
        "properties": {"city": {"type": "string"}},
        "required": ["city"],
    },
}


def weather(city: str) -> str:
    return f"It is sunny in {city}."


chat = tokenmill.Chat(sys.argv[1], tools=[{"type": "function", "function": WEATHER}])
reply = chat.send("What is the weather in Zürich?")
while True:
    print(reply.read())
    if reply.stop_reason != "tool_calls":
        break
    for call in reply.tool_calls:
        print(f"[{call.name}: {call.arguments}]")
        chat.add_tool_result(call, weather(**call.arguments))
    reply = chat.send()
