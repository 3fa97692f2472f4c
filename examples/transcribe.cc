// Prints a recording's speech, with times.
// Usage: transcribe MODEL FILE

#include <exception>
#include <iostream>

#include "tokenmill.h"

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "Usage: transcribe MODEL FILE\n";
    return 2;
  }

  try {
    auto transcription = Tokenmill::Transcriber(argv[1]).TranscribeFile(argv[2]);
    while (const auto segment = transcription.Next()) {
      std::cout << segment->start << " to " << segment->end << ':' << segment->text << '\n';
    }
  } catch (const std::exception& error) {
    std::cerr << "Error: " << error.what() << '\n';
    return 1;
  }
}
