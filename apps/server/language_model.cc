#include "server/language_model.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/error.h"

namespace tokenmill::server {
namespace {

bool changes_prompt(OgaTokenizer& tokenizer, const char* variable, const Json& one,
                    const Json& other) {
  const auto prompt_with = [&](const Json& value) {
    const std::string variables = text_of({{variable, value}});
    const char* key = "chat_template_kwargs";
    const char* text = variables.c_str();
    tokenizer.UpdateOptions(&key, &text, 1);
    return std::string(
        tokenizer.ApplyChatTemplate("", R"([{"role": "user", "content": "Hi"}])", "", true));
  };
  try {
    return prompt_with(one) != prompt_with(other);
  } catch (const std::runtime_error&) {
    return false;  // a model with no template still serves /v1/completions
  }
}

std::unique_ptr<OgaImages> decode(const std::vector<std::string>& files) {
  std::vector<const void*> starts;
  std::vector<size_t> sizes;
  for (const std::string& file : files) {
    starts.push_back(file.data());
    sizes.push_back(file.size());
  }
  return files.empty() ? nullptr : OgaImages::Load(starts.data(), sizes.data(), files.size());
}

}  // namespace

LanguageModel::LanguageModel(std::string name, std::unique_ptr<OgaModel> model,
                             const std::vector<std::pair<std::string, std::string>>& adapters)
    : names_{std::move(name)},
      model_(std::move(model)),
      tokenizer_(OgaTokenizer::Create(*model_)),
      adapters_(OgaAdapters::Create(*model_)),
      switches_{changes_prompt(*tokenizer_, "enable_thinking", true, false),
                changes_prompt(*tokenizer_, "reasoning_effort", "low", "high")} {
  for (const auto& [adapter, path] : adapters) {
    if (std::ranges::count(names_, adapter) > 0) fail("the name \"{}\" is given twice", adapter);
    adapters_->LoadAdapter(path.c_str(), adapter.c_str());
    names_.push_back(adapter);
  }
}

std::vector<Tokenmill::Chat> LanguageModel::begin(const Order& order) const {
  std::vector<Tokenmill::Chat> chats;
  try {
    for (const auto& [history, image_files] : order.prompts) {
      const std::unique_ptr<OgaImages> images = decode(image_files);
      Json options = order.options;
      for (size_t choice = 0; choice < order.choices_each; ++choice) {
        Tokenmill::Chat& chat = chats.emplace_back(*model_);
        if (order.model.value_or(names_[0]) != names_[0]) {
          chat.SetActiveAdapter(*adapters_, order.model->c_str());
        }
        images ? chat.SetHistory(history, *images) : chat.SetHistory(history);
        static_cast<void>(chat.Respond(text_of(options)));
        if (options.contains("seed"))
          options["seed"] = (options["seed"].get<int64_t>() + 1) & INT32_MAX;
      }
    }
  } catch (const std::runtime_error& error) {
    throw as_api_error(error.what(), order);
  }
  return chats;
}

}  // namespace tokenmill::server
