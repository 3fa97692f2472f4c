// A saved generator or chat, for the model in the current folder, and the steps that follow.
#include <array>
#include <bit>
#include <memory>

#include "engine/generator.h"
#include "formats/config_files.h"
#include "formats/digest.h"
#include "fuzz/harness.h"
#include "tasks/chat.h"

namespace tokenmill::fuzz {
namespace {

// An input lacks its checksum, or no change would get past that.
std::filesystem::path sealed(std::string contents) {
  const uint64_t sum = Digest().add(std::as_bytes(std::span(contents))).value();
  contents.append(std::bit_cast<std::array<char, sizeof sum>>(sum).data(), sizeof sum);
  return folder_of({{"state", contents}}) / "state";
}

void resume_chat(const std::shared_ptr<const Model>& model, const std::string& contents) {
  Chat chat(model, R"({"max_new_tokens": 2})", nullptr, sealed(contents));
  chat.send("?", {}, "");
  while (chat.next()) continue;
}

// The part's name says which params it goes with.
void resume_generator(const std::shared_ptr<const Model>& model, std::string_view name,
                      const std::string& contents) {
  const auto params = std::make_shared<GeneratorParams>();
  params->search = model->config().search;
  params->search.batch_size = name == "batch" ? 2 : 1;
  params->search.num_beams = name == "beams" ? 2 : 1;
  params->search.do_sample = name != "beams";
  if (name == "guided") params->guidance = Guidance{"regex", "[a-m]{2}xyz[0-9]+", {}};
  params->fast_forward = name == "guided";
  Generator generator(model, params, nullptr, sealed(contents));
  for (int step = 0; step < 2 && !generator.is_done(); ++step) generator.generate_next_token();
  generator.rewind_to(generator.token_count() / 2);
  generator.logits();
}

}  // namespace

void run(const Parts& parts) {
  static const auto model = [] {
    Config config = load_config("model");
    config.decoder.session_options.intra_op_num_threads = 1;
    return std::make_shared<const Model>(std::move(config));
  }();
  for (const auto& [name, contents] : parts) {
    name == "chat" ? resume_chat(model, contents) : resume_generator(model, name, contents);
  }
}

}  // namespace tokenmill::fuzz
