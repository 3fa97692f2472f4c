#pragma once

#include <optional>
#include <string_view>

#include "decode/guide.h"
#include "engine/model.h"
#include "tasks/chat_options.h"

namespace tokenmill {

// What holds a reply to its format and its choice of tools, after any reasoning. Nothing if it is
// free.
std::optional<Guide> guide_for(const ChatOptions& options, std::string_view prompt,
                               const Model& model);

}  // namespace tokenmill
