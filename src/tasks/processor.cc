#include "tasks/processor.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "base/float_types.h"
#include "base/team.h"
#include "engine/model.h"
#include "model/media_encoder.h"
#include "tasks/processors/family.h"
#include "tasks/processors/whisper.h"

namespace tokenmill {
namespace {

struct FamilyRow {
  std::string_view model_type;
  decltype(&smolvlm_family) make;
};

constexpr auto kFamilies = std::to_array<FamilyRow>({
    {"gemma3", gemma3_family},
    {"idefics3", smolvlm_family},
    {"phi3v", phi3v_family},
    {"phi4mm", phi4mm_family},
    {"qwen2_5_vl", qwen_vl_family},
    {"smolvlm", smolvlm_family},
});

// Of all that those families read as a tag, or write in the place of one.
constexpr std::array kTagStarts = {
    "<image>",          "<fake_token_around_image>", "<global-img>",    "<row_",
    "<start_of_image>", "<image_soft_token>",        "<end_of_image>",  "<|image_",
    "<|audio_",         "<|endoftext10|>",           "<|endoftext11|>", "<|vision_",
    "<|video_pad|>"};

constexpr std::array kFloatTensors = {"audio_embeds", "audio_features", "image_attention_mask",
                                      "pixel_values"};

std::shared_ptr<const Tensor> narrowed(const Tensor& tensor, ElementType type) {
  auto result = std::make_shared<Tensor>(type, tensor.shape());
  narrow(float_type_of(type), tensor.floats().data(), tensor.floats().size(),
         result->bytes().data());
  return result;
}

}  // namespace

Processor::Processor(const Model& model)
    : model_type_(model.config().type),
      threads_(std::min(model.config().decoder.session_options.threads(), Team::kMaxSize)) {
  const MediaEncoder* encoder = model.media_encoder();
  if (encoder == nullptr) {
    fail("a model of type \"{}\" takes only text, so it has no processor for images or audio",
         model_type_);
  }
  for (const char* name : kFloatTensors) {
    const ElementType type = encoder->float_type(name);
    if (type == ElementType::kFloat16 || type == ElementType::kBfloat16) narrow_types_[name] = type;
  }
  tokenizer_ = model.tokenizer().get();
  if (model_type_ == "whisper") {
    whisper_ = std::make_unique<WhisperProcessor>(model.config(), *tokenizer_);
    return;
  }
  const auto* row = std::ranges::find(kFamilies, model_type_, &FamilyRow::model_type);
  if (row == kFamilies.end()) fail("there is no processor for models of type \"{}\"", model_type_);
  family_ = row->make(model.config(), *tokenizer_);
}

Processor::~Processor() = default;

NamedTensors Processor::process(std::span<const std::string_view> prompts,
                                std::span<const Image> images,
                                std::span<const AudioFile> sounds) const {
  if (whisper_ && images.empty()) return in_encoder_types(whisper_->process(prompts, sounds));
  if (!family().takes_sounds() && !sounds.empty()) {
    fail("this model, of type \"{}\", takes no audio", model_type_);
  }
  if (prompts.size() != 1) {
    fail("a model of type \"{}\" takes one prompt at a time, not {}", model_type_, prompts.size());
  }
  std::vector<ImageLayout> layouts;
  std::string tags;
  for (const Image& image : images) {
    tags += (tags.empty() ? "" : " ") + image_tag(layouts.size());
    layouts.push_back(layout(image));
  }
  NamedTensors tensors;
  std::vector<size_t> sound_tokens;
  if (!sounds.empty()) sound_tokens = family_->add_sounds(sounds, tensors);
  const std::vector<int32_t> ids =
      family_->expand(prompts[0].empty() ? tags : prompts[0], layouts, sound_tokens).tokens;
  const Tensor& tensor = add_tensor(tensors, "input_ids", ElementType::kInt32, {1, ids.size()});
  std::ranges::copy(ids, tensor.int32s().begin());
  if (!images.empty()) family_->add_images(images, layouts, tensors, threads_);
  family_->finish(tensors);
  return in_encoder_types(std::move(tensors));
}

ImageLayout Processor::layout(const Image& image) const { return family().layout(image); }

ExpandedPrompt Processor::expand(std::string_view prompt,
                                 std::span<const ImageLayout> images) const {
  return family().expand(prompt, images, {});
}

NamedTensors Processor::prepare(const Image& image) const {
  return process(std::array{std::string_view()}, {&image, 1}, {});
}

std::string Processor::image_tag(size_t index) const { return family().image_tag(index); }

std::string Processor::image_in_message(size_t index) const {
  return image_tag(index).append(family().after_tag());
}

std::string Processor::escape_tags(std::string_view text) {
  constexpr std::string_view kEscape = Tokenizer::kEscapedBracket;
  std::string escaped;
  for (; !text.empty(); text.remove_prefix(1)) {
    const auto is_next = [text](std::string_view start) { return text.starts_with(start); };
    const bool is_tag =
        text[0] == '<' && (is_next(kEscape) || std::ranges::any_of(kTagStarts, is_next));
    escaped += is_tag ? kEscape : text.substr(0, 1);
  }
  return escaped;
}

const ProcessorFamily& Processor::family() const {
  if (!family_) fail("this model, of type \"{}\", takes no images", model_type_);
  return *family_;
}

NamedTensors Processor::in_encoder_types(NamedTensors tensors) const {
  for (auto& [name, tensor] : tensors) {
    const auto type = narrow_types_.find(name);
    if (type != narrow_types_.end()) tensor = narrowed(*tensor, type->second);
  }
  return tensors;
}

}  // namespace tokenmill
