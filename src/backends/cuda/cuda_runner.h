#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "model/runner.h"
#include "model/transformer.h"

namespace tokenmill::cuda {

struct Options {
  int device = 0;
  size_t max_graph_batch = 64;  // larger steps launch their kernels one by one; 0 for all steps
};

struct Card {
  std::string name;
  int capability = 0;  // such as 90
  size_t free_bytes = 0;
};

// Loads the plug-in. Fails, naming the cause, without it, without a driver, and for a card that
// does not exist or is too old.
Card find_card(int device);

// Throws Unsupported if the kernels do not take this model. It needs no card.
void check_supported(const Transformer& model);

// Reads every weight into the card's memory.
std::unique_ptr<Runner> make_runner(const Transformer& model, const Options& options);

// On the card.
MemoryNeeds memory_needs(const Transformer& model);

}  // namespace tokenmill::cuda
