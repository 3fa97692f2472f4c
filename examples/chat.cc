// Holds a conversation, a message on each line of standard input.
// Usage: chat MODEL

#include <exception>
#include <iostream>
#include <string>

#include "tokenmill.h"

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "Usage: chat MODEL\n";
    return 2;
  }

  try {
    Tokenmill::Chat chat(argv[1], R"({"max_new_tokens": 200})");
    for (std::string message; std::getline(std::cin, message);) {
      for (const auto& piece : chat.Send(message)) std::cout << piece.text << std::flush;
      std::cout << '\n';
    }
  } catch (const std::exception& error) {
    std::cerr << "Error: " << error.what() << '\n';
    return 1;
  }
}
