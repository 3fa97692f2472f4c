#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ort_genai.h"

namespace faults {

// The tiny model's weights, with a tokenizer that can spell JSON, and a chat template. "é" takes
// two tokens.
const char* chat_folder();

// On two threads. `entries` are more session options, as members of a JSON object.
std::unique_ptr<OgaModel> load_model(const std::string& entries = "");

// Tokens that repeat, so that prompt lookup has something to find.
std::vector<int32_t> prompt_of(size_t length);

std::string spelled(std::span<const int32_t> tokens);

}  // namespace faults
