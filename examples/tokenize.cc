// Shows what a model's tokenizer does, without loading the model.
// Usage: tokenize MODEL_FOLDER TEXT

#include <exception>
#include <iostream>

#include "ort_genai.h"

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "Usage: tokenize MODEL_FOLDER TEXT\n";
    return 2;
  }

  try {
    auto tokenizer = OgaTokenizer::Create(argv[1]);
    auto sequences = OgaSequences::Create();
    tokenizer->Encode(argv[2], *sequences);
    const int32_t* tokens = sequences->SequenceData(0);
    const size_t count = sequences->SequenceCount(0);
    std::cout << "Ids:";
    for (size_t i = 0; i < count; ++i) std::cout << ' ' << tokens[i];
    std::cout << "\nText: " << tokenizer->Decode(tokens, count);

    std::cout << "\nBOS: " << tokenizer->GetBosTokenId() << "\nEOS:";
    for (const int32_t id : tokenizer->GetEosTokenIds()) std::cout << ' ' << id;
    std::cout << "\nHello: " << tokenizer->ToTokenId("Hello");

    const char* messages = R"([
      {"role": "system", "content": "You are a helpful assistant."},
      {"role": "user", "content": "What is the weather?"}])";
    std::cout << "\nPrompt: " << tokenizer->ApplyChatTemplate(nullptr, messages, nullptr, true);
  } catch (const std::exception& error) {
    std::cerr << "Error: " << error.what() << '\n';
    return 1;
  }
}
