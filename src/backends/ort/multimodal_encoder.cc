#include "backends/ort/multimodal_encoder.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "backends/ort/embedding_graph.h"
#include "backends/ort/file_encoder.h"
#include "base/error.h"
#include "base/files.h"

namespace tokenmill::ort {
namespace {

// How a type's prompts stand for their media. A config may name other ids.
struct Scheme {
  std::string_view type;
  std::optional<int32_t> image_token;  // without one, -k stands for image k
  std::optional<int32_t> sound_token = std::nullopt;
  bool has_grid = false;
};

constexpr Scheme kSchemes[] = {
    {"phi3v", std::nullopt},
    {"gemma3", 262144},
    {"qwen2_5_vl", 151655, std::nullopt, true},
    {"phi4mm", 200010, 200011},
};

// Images or sounds, as one model takes them.
struct Channel {
  const Modality& modality;
  std::optional<int32_t> token;
  FileEncoder encoder;
  AdapterPtr adapter;
};

// The files of one channel in one call, which the prompts' placeholders take in turn.
class Supply {
 public:
  Supply(const Channel& channel, const NamedTensors& inputs)
      : channel_(channel),
        inputs_(inputs),
        token_(channel.token),
        files_(channel.encoder.files_in(inputs)) {
    // Gemma 3's config names no id, and its processor marks the places.
    const auto marks = inputs.find("token_type_ids");
    if (marks == inputs.end() || marks->second->type() != ElementType::kInt32) return;
    const std::span ids = inputs.at("input_ids")->int32s();
    const std::span types = marks->second->int32s();
    const auto marked = std::ranges::find(types, 1);
    if (types.size() == ids.size() && marked != types.end()) token_ = ids[marked - types.begin()];
  }

  const AdapterPtr& adapter() const { return channel_.adapter; }
  bool stands_for_file(int32_t token) const { return token_ ? token == *token_ : token < 0; }

  // The span of the file whose placeholders start at `first`.
  EmbeddedSpan take(std::span<const int32_t> tokens, size_t first,
                    const EmbeddingGraph& embedding) {
    const Modality& modality = channel_.modality;
    const int32_t token = tokens[first];
    const size_t index = token_ ? taken_.size() : static_cast<size_t>(-(token + 1));
    if (index >= files_.size()) {
      fail("the prompt has tokens for {} {}, and the inputs' {} holds {}", modality.noun, index + 1,
           modality.data, files_.size());
    }
    const std::span rest = tokens.subspan(first);
    const auto room = static_cast<size_t>(
        std::ranges::find_if(rest, [&](int32_t id) { return id != token; }) - rest.begin());
    const auto check_room = [&](size_t count) {
      if (count <= room) return;
      fail("{} {} has {} features, and the prompt has {} tokens for it", modality.noun, index + 1,
           count, room);
    };
    if (!taken_.contains(index)) {
      FloatRows features = channel_.encoder.encode(inputs_, files_[index], files_.size());
      const size_t count = features.count;
      check_room(count);
      const FloatRows rows =
          embedding.embed(rest.first(count), modality.features, std::move(features));
      taken_[index] = {0, count, rows.values, files_[index].grid_width};
    }
    EmbeddedSpan span = taken_[index];
    check_room(span.count);
    span.first = first;
    return span;
  }

  void check_all_taken() const {
    // A numbered tag may come twice, in place of another.
    if (token_ ? taken_.size() == files_.size() : taken_.empty() == files_.empty()) return;
    fail("the inputs' {} holds {}, and the prompt has tokens for {}", channel_.modality.data,
         files_.size(), taken_.size());
  }

 private:
  const Channel& channel_;
  const NamedTensors& inputs_;
  std::optional<int32_t> token_;
  std::vector<MediaFile> files_;
  std::map<size_t, EmbeddedSpan> taken_;
};

class MultimodalEncoder final : public MediaEncoder {
 public:
  MultimodalEncoder(std::string type, std::vector<Channel> channels,
                    std::shared_ptr<const EmbeddingGraph> embedding)
      : type_(std::move(type)), channels_(std::move(channels)), embedding_(std::move(embedding)) {}

  std::vector<EncodedPrompt> encode(const NamedTensors& inputs,
                                    const std::atomic<bool>& cancelled) const override {
    const auto ids = inputs.find("input_ids");
    if (ids == inputs.end() || ids->second->int32s().empty() || ids->second->shape().empty()) {
      fail("the inputs have no input_ids");
    }
    for (const Modality* modality : {&kImages, &kSounds}) check_taken(*modality, inputs);
    std::vector<Supply> supplies;
    supplies.reserve(channels_.size());
    for (const Channel& channel : channels_) supplies.emplace_back(channel, inputs);
    std::vector<EncodedPrompt> prompts;
    const auto length = static_cast<size_t>(ids->second->shape().back());
    for (std::span rest = ids->second->int32s(); !rest.empty(); rest = rest.subspan(length)) {
      prompts.push_back(encode_row(rest.first(length), supplies, cancelled));
    }
    for (const Supply& supply : supplies) supply.check_all_taken();
    return prompts;
  }

  ElementType float_type(std::string_view tensor) const override {
    for (const Channel& channel : channels_) {
      const Signature::Port* port = channel.encoder.port_for(tensor);
      if (port != nullptr && is_float(port->type)) return port->type;
    }
    return ElementType::kFloat32;
  }

 private:
  void check_taken(const Modality& modality, const NamedTensors& inputs) const {
    const auto is_for_it = [&](const Channel& channel) { return &channel.modality == &modality; };
    if (!inputs.contains(modality.data) || std::ranges::any_of(channels_, is_for_it)) return;
    fail("the inputs have {}, and {}s are not supported for this model of type \"{}\"",
         modality.data, modality.noun, type_);
  }

  EncodedPrompt encode_row(std::span<const int32_t> tokens, std::span<Supply> supplies,
                           const std::atomic<bool>& cancelled) const {
    EncodedPrompt prompt{{tokens.begin(), tokens.end()}};
    auto leading = supplies.end();
    for (size_t at = 0; at < tokens.size();) {
      const auto supply = std::ranges::find_if(
          supplies, [&](const Supply& each) { return each.stands_for_file(tokens[at]); });
      if (supply == supplies.end()) {
        ++at;
        continue;
      }
      if (cancelled) fail("the session was terminated");
      at += prompt.spans.emplace_back(supply->take(tokens, at, *embedding_)).count;
      leading = std::min(leading, supply);
    }
    if (leading != supplies.end()) prompt.adapter = leading->adapter();
    return prompt;
  }

  std::string type_;
  std::vector<Channel> channels_;  // images first, whose adapter serves prompts with both
  std::shared_ptr<const EmbeddingGraph> embedding_;
};

}  // namespace

std::unique_ptr<MediaEncoder> load_multimodal_encoder(
    const Config& config, std::shared_ptr<const EmbeddingGraph> embedding,
    const std::function<AdapterPtr(const std::filesystem::path&)>& load_adapter) {
  const Scheme* scheme = std::ranges::find(kSchemes, config.type, &Scheme::type);
  const bool known = scheme != std::end(kSchemes);
  std::vector<Channel> channels;
  const auto add = [&](const MediaConfig& graph, const Modality& modality,
                       std::optional<int32_t> token) {
    const std::string& adapter = graph.adapter_filename;
    channels.push_back(
        {modality, token, FileEncoder(config, graph, modality, scheme->has_grid),
         adapter.empty() ? nullptr : load_adapter(path_inside(config.folder, adapter))});
  };
  const auto own_or = [](std::optional<int32_t> own, std::optional<int32_t> usual) {
    return own && usual ? own : usual;
  };
  if (known && config.vision) {
    add(*config.vision, kImages, own_or(config.image_token_id, scheme->image_token));
  }
  if (known && config.speech && scheme->sound_token) {
    add(*config.speech, kSounds, own_or(config.audio_token_id, scheme->sound_token));
  }
  return std::make_unique<MultimodalEncoder>(config.type, std::move(channels),
                                             std::move(embedding));
}

}  // namespace tokenmill::ort
