#pragma once

#include <string>

#include "tasks/chat_options.h"
#include "tasks/processor.h"
#include "text/chat_template.h"
#include "text/jinja/value.h"

namespace tokenmill {

// What the model is to continue. Fails if the template leaves out the tools, or their results.
// With a processor, which is null for a model that takes no images, it is for that to expand.
std::string prompt_for(jinja::List conversation, ChatOptions options,
                       const ChatTemplate& chat_template, const Processor* processor);

}  // namespace tokenmill
