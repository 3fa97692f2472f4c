// Answers a question, and lets the model call a tool on the way.
// Usage: tools MODEL QUESTION

#include <exception>
#include <iostream>
#include <string>

#include "tokenmill.h"

constexpr const char* kOptions = R"({"tools": [{"type": "function", "function": {
  "name": "forecast",
  "description": "Tomorrow's weather in a city",
  "parameters": {"type": "object", "properties": {"city": {"type": "string"}}}}}]})";

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "Usage: tools MODEL QUESTION\n";
    return 2;
  }

  try {
    Tokenmill::Chat chat(argv[1], kOptions);
    for (auto reply = chat.Send(argv[2]);; reply = chat.Respond()) {
      for (const auto& [text, reasoning, call, logprobs] : reply) {
        std::cout << text << std::flush;
        std::cerr << reasoning;
        if (!call) continue;
        std::cerr << '[' << call->name << ' ' << call->arguments << "]\n";
        chat.AddToolResult(call->id, call->name == "forecast" ? "Rain" : "There is no such tool");
      }
      if (chat.GetStopReason() != Tokenmill::StopReason::ToolCalls) break;
    }
    std::cout << '\n';
  } catch (const std::exception& error) {
    std::cerr << "Error: " << error.what() << '\n';
    return 1;
  }
}
