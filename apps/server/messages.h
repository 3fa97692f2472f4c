#pragma once

#include <string>
#include <vector>

#include "server/parameters.h"

namespace tokenmill::server {

// A conversation as a Chat takes it.
struct Messages {
  std::string history;
  std::vector<std::string> image_files = {};  // the bytes of each
};

// From OpenAI's "messages".
Messages read_messages(const Json& messages);

}  // namespace tokenmill::server
