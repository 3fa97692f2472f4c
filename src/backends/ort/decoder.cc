#include "backends/ort/decoder.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <utility>

#include "backends/ort/cross_tensors.h"
#include "backends/ort/graph_adapter.h"
#include "base/error.h"
#include "base/float_types.h"
#include "model/clip_encoder.h"

namespace tokenmill::ort {
namespace {

using Content = IntegerInput::Content;

const Tensor* find_tensor(const ExtraInputs& extra, const std::string& name) {
  if (extra.tensors == nullptr) return nullptr;
  const auto found = extra.tensors->find(name);
  return found == extra.tensors->end() ? nullptr : found->second.get();
}

// Appends a row of the input, which is `width` long where that varies.
void append_row(Content content, const SequenceStep& step, size_t plane, size_t filler,
                size_t width, std::vector<int64_t>& values) {
  const size_t end = end_of(step) + filler;
  if (content == Content::kTokens) {
    values.insert(values.end(), step.tokens.begin(), step.tokens.end());
    values.insert(values.end(), filler, step.tokens.back());
  } else if (content == Content::kMask) {
    values.insert(values.end(), end, 1);
    values.insert(values.end(), width - end, 0);
  } else if (!step.grid_positions.empty()) {
    for (const auto& [time, row, column] : step.grid_positions) {
      values.push_back(std::array{time, row, column}[plane]);
    }
    values.insert(values.end(), filler, values.back());
  } else {
    for (size_t at = step.first_position; at < end; ++at) values.push_back(at);
  }
}

// A graph may fix it, along with the size of its cache.
size_t mask_width(const Signature::Port& mask, int64_t positions) {
  return mask.shape.empty() ? positions : std::max(mask.shape.back(), positions);
}

// The values' bytes as `type`, which is int32 or int64. It narrows them where they lie.
std::span<std::byte> stored_as(ElementType type, std::span<int64_t> values) {
  const std::span<std::byte> bytes = std::as_writable_bytes(values);
  if (type == ElementType::kInt64) return bytes;
  for (size_t index = 0; index < values.size(); ++index) {
    const auto value = static_cast<int32_t>(values[index]);
    std::memcpy(&bytes[index * sizeof value], &value, sizeof value);
  }
  return bytes.first(bytes.size() / 2);
}

// A batch of one, less the filler's columns if it has one for each token.
Tensor copy_of(const Tensor& output, size_t tokens, size_t filler) {
  std::vector<int64_t> shape = output.shape();
  if (shape.size() > 1 && std::cmp_equal(shape[1], tokens + filler)) shape[1] = tokens;
  Tensor copy(output.type(), std::move(shape));
  std::ranges::copy(output.bytes().first(copy.bytes().size()), copy.bytes().begin());
  return copy;
}

}  // namespace

Decoder::Decoder(const Config& config, const RotarySwitch& rotary)
    : session_(config, config.decoder, "decoder"),
      roles_(find_roles(config, session_.signature(), rotary)),
      vocab_size_(config.vocab_size),
      integers_(roles_.integers.size()) {}

AdapterPtr Decoder::load_adapter(const Adapter& adapter) const {
  Ports inputs = session_.optional_inputs();
  for (const std::string& name : roles_.extra_inputs) inputs[name] = signature().inputs.at(name);
  return std::make_shared<GraphAdapter>(adapter, inputs);
}

bool Decoder::needs_own_run(const SequenceStep& step) const {
  return step.tap != nullptr || count_filler(step) > 0 ||
         std::ranges::any_of(roles_.extra_inputs, [&](const std::string& name) {
           return find_tensor(step.extra_inputs, name) != nullptr;
         });
}

size_t Decoder::end_of_run(std::span<const SequenceStep> rows) const {
  const size_t end = end_of(*std::ranges::max_element(rows, {}, end_of));
  return rows[0].long_rotary ? std::max(end, roles_.short_context + 1) : end;
}

// No real token attends to filler, which comes last, and later steps write over it.
size_t Decoder::count_filler(const SequenceStep& step) const {
  return roles_.needs_filler ? end_of_run({&step, 1}) - end_of(step) : 0;
}

void Decoder::run(std::span<const SequenceStep> rows, CacheBlock& cache) {
  const SequenceStep& first = rows[0];
  const size_t end = end_of_run(rows);
  inputs_.clear();
  outputs_.clear();
  values_.clear();
  for (size_t index = 0; index < integers_.size(); ++index) bind_integers(index, rows, end);
  if (!roles_.embeddings.empty()) bind_embeddings(rows);
  GraphAdapter::bind(first.adapters, inputs_);
  for (const std::string& name : roles_.extra_inputs) {
    if (!GraphAdapter::any_gives(first.adapters, name)) bind_extra_input(name, first.extra_inputs);
  }
  for (const std::string& name : roles_.memory_inputs) {
    const Tensor view = static_cast<const CrossTensors&>(memory_of(first)).rows(name, rows.size());
    shape_ = view.shape();
    bind_input(name, view.type(), view.bytes());
  }
  cache.bind(end, inputs_, outputs_);
  const size_t first_allocated = outputs_.values.size();
  const size_t logits = request_output(roles_.logits);
  OutputTap* tap = first.tap;
  const size_t tapped = tap == nullptr ? 0 : request_output(tap->name);
  values_.reserve(values_.size() + outputs_.values.size() - first_allocated);

  session_.run(inputs_, outputs_);

  for (OrtValue* value : std::span(outputs_.values).subspan(first_allocated)) {
    values_.emplace_back(value, api().ReleaseValue);
  }
  copy_logits(view_of(outputs_.values[logits]), rows);
  if (tap != nullptr) {
    tap->pieces.push_back(
        copy_of(view_of(outputs_.values[tapped]), first.tokens.size(), count_filler(first)));
  }
  values_.clear();
  cache.advance(end);
}

void Decoder::bind_integers(size_t index, std::span<const SequenceStep> rows, size_t end) {
  const auto& [name, content, port] = roles_.integers[index];
  std::vector<int64_t>& values = integers_[index];
  if (content == Content::kLength || content == Content::kLastPosition ||
      content == Content::kZero) {
    values.assign(1, content == Content::kZero ? 0 : end - (content == Content::kLastPosition));
    shape_.assign(port.shape.size(), 1);
  } else {
    // Qwen-VL has positions in time, height and width, which are equal for text.
    const bool has_planes = content == Content::kPositions && roles_.has_position_planes;
    const int64_t planes = has_planes ? 3 : 1;
    const size_t filler = count_filler(rows[0]);
    const size_t width =
        content == Content::kMask ? mask_width(port, end) : rows[0].tokens.size() + filler;
    values.clear();
    for (int64_t plane = 0; plane < planes; ++plane) {
      for (const SequenceStep& step : rows) append_row(content, step, plane, filler, width, values);
    }
    shape_ = {planes, std::ssize(rows), static_cast<int64_t>(width)};
    if (!has_planes) shape_.erase(shape_.begin());
  }
  bind_input(name, port.type, stored_as(port.type, values));
}

// Filler repeats the last token.
void Decoder::bind_embeddings(std::span<const SequenceStep> rows) {
  const ElementType type = signature().inputs.at(roles_.embeddings).type;
  const size_t size = roles_.embedding_size;
  const size_t width = rows[0].tokens.size() + count_filler(rows[0]);
  embeddings_.resize(rows.size() * width * size * size_of(type));
  std::byte* next = embeddings_.data();
  for (const SequenceStep& step : rows) {
    if (!step.grid_positions.empty() && !roles_.has_position_planes) {
      fail("the decoder has no position_ids of three rows, for an image's grid");
    }
    for (size_t i = 0; i < width; ++i, next += size * size_of(type)) {
      const float* row = step.embeddings[std::min(i, step.embeddings.size() - 1)];
      narrow(float_type_of(type), row, size, next);
    }
  }
  shape_ = {std::ssize(rows), static_cast<int64_t>(width), static_cast<int64_t>(size)};
  bind_input(roles_.embeddings, type, embeddings_);
}

void Decoder::bind_extra_input(const std::string& name, const ExtraInputs& extra) {
  const Tensor* tensor = find_tensor(extra, name);
  if (tensor == nullptr) {
    fail("the model needs the input \"{}\"; give it with SetModelInput or an adapter", name);
  }
  const Signature::Port& port = signature().inputs.find(name)->second;
  shape_ = tensor->shape();
  std::span<std::byte> bytes = tensor->bytes();
  const bool has_rows = !shape_.empty() && std::cmp_equal(shape_[0], extra.rows) &&
                        (port.shape.empty() || port.shape[0] < 0);
  if (has_rows) {
    shape_[0] = 1;
    bytes = bytes.subspan(bytes.size() / extra.rows * extra.row, bytes.size() / extra.rows);
  }
  bind_input(name, tensor->type(), bytes);
}

// The shape is shape_.
void Decoder::bind_input(const std::string& name, ElementType type, std::span<std::byte> bytes) {
  inputs_.add(name, values_.emplace_back(borrow(type, shape_, bytes)).get());
}

// Its index in outputs_.
size_t Decoder::request_output(const std::string& name) {
  const size_t index = std::ranges::find(outputs_.names, name) - outputs_.names.begin();
  if (index == outputs_.names.size()) outputs_.add(name, nullptr);
  return index;
}

void Decoder::copy_logits(const Tensor& logits, std::span<const SequenceStep> rows) const {
  if (!is_float(logits.type())) fail("the graph's logits should be float32, float16 or bfloat16");
  const FloatType type = float_type_of(logits.type());
  const std::vector<int64_t>& shape = logits.shape();
  if (shape.empty() || std::cmp_not_equal(shape.back(), vocab_size_)) {
    fail("the graph gave logits for {} tokens, and vocab_size is {}",
         shape.empty() ? 1 : shape.back(), vocab_size_);
  }
  const size_t position_bytes = vocab_size_ * size_of(type);
  const size_t row_bytes = logits.bytes().size() / rows.size();
  for (size_t row = 0; row < rows.size(); ++row) {
    const std::span<float> wanted = rows[row].logits;
    if (wanted.empty()) continue;
    const size_t needed = wanted.size() / vocab_size_ + count_filler(rows[row]);
    if (needed * position_bytes > row_bytes) {
      fail("the graph gave logits for {} positions, and {} are needed", row_bytes / position_bytes,
           needed);
    }
    widen(type, &logits.bytes()[(row + 1) * row_bytes - needed * position_bytes], wanted.size(),
          wanted.data());
  }
}

}  // namespace tokenmill::ort
