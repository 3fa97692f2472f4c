#pragma once

#include <memory>

#include "text/tokenizer/components.h"

namespace tokenmill::tokenizer {

// Byte-pair encoding: a word starts as its characters, and the pair of neighbours that comes first
// in the list of merges is joined, the leftmost of equals first, until no listed pair is left.
std::unique_ptr<const Model> read_bpe(const Field& field);

}  // namespace tokenmill::tokenizer
