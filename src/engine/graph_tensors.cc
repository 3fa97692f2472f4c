#include "engine/graph_tensors.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "backends/ort/embedding_graph.h"
#include "base/error.h"
#include "base/float_types.h"
#include "engine/scheduler.h"

namespace tokenmill {
namespace {

using Ports = decltype(Signature::inputs);

const Signature::Port& find_port(const Ports& ports, const std::string& name, const char* kind) {
  const auto port = ports.find(name);
  if (port == ports.end()) fail("the model has no {} named \"{}\"", kind, name);
  return port->second;
}

bool is_cache(const std::optional<Role>& role) {
  return role && !role->name.starts_with("cross_") &&
         (role->name.ends_with("_key_names") || role->name.ends_with("_value_names"));
}

size_t product(std::span<const int64_t> sizes) {
  size_t result = 1;
  for (const int64_t size : sizes) result *= size;
  return result;
}

// Copies `part` into `whole` at `offset` along an axis, as much of it as fits. The other axes
// agree.
void paste(const Tensor& part, const Tensor& whole, size_t axis, size_t offset) {
  if (part.bytes().empty() || whole.bytes().empty()) return;
  const size_t runs = product(std::span(part.shape()).first(axis));
  const size_t from_bytes = part.bytes().size() / runs;
  const size_t to_bytes = whole.bytes().size() / runs;
  const size_t skip = offset * (to_bytes / whole.shape()[axis]);
  for (size_t run = 0; run < runs; ++run) {
    std::memcpy(&whole.bytes()[run * to_bytes + skip], &part.bytes()[run * from_bytes],
                std::min(from_bytes, to_bytes - skip));
  }
}

// Cut, or padded with zeros.
Tensor resized(const Tensor& tensor, size_t axis, size_t size) {
  std::vector<int64_t> shape = tensor.shape();
  shape[axis] = static_cast<int64_t>(size);
  Tensor result(tensor.type(), std::move(shape));
  paste(tensor, result, axis, 0);
  return result;
}

// Our backends compute in fp32, also for a graph of 16 bits.
Tensor narrowed(Tensor tensor, ElementType type) {
  if (tensor.type() == type) return tensor;
  Tensor result(type, tensor.shape());
  narrow(float_type_of(type), tensor.floats().data(), tensor.floats().size(),
         result.bytes().data());
  return result;
}

Tensor joined(std::span<const Tensor> parts, size_t axis) {
  std::vector<int64_t> shape = parts[0].shape();
  if (axis >= shape.size()) fail("a tensor of {} dimensions has no axis {}", shape.size(), axis);
  shape[axis] = 0;
  for (const Tensor& part : parts) {
    std::vector<int64_t> others = part.shape();
    others.at(axis) = shape[axis];
    if (others != shape) fail("the rows' tensors differ in shape, and cannot be joined");
    shape[axis] += part.shape()[axis];
  }
  Tensor whole(parts[0].type(), std::move(shape));
  size_t offset = 0;
  for (const Tensor& part : parts) {
    paste(part, whole, axis, std::exchange(offset, offset + part.shape()[axis]));
  }
  return whole;
}

bool is_padding(const Row& row, size_t column) {
  return column >= row.padding_begin && column < row.padding_end;
}

}  // namespace

GraphTensors::GraphTensors(const Batch& batch, std::optional<size_t> shared_length)
    : batch_(batch),
      model_(batch.model()),
      run_(batch.latest_run()),
      shared_length_(shared_length) {
  if (run_.end == 0) fail("the model has not run yet, so it has no inputs or outputs");
}

// value(row, column) for the run's columns from `first`.
template <class Value>
Tensor GraphTensors::integers(ElementType type, size_t first, Value value) const {
  Tensor tensor(type, {std::ssize(run_.rows), static_cast<int64_t>(run_.end - first)});
  size_t index = 0;
  for (const Row& row : run_.rows) {
    for (size_t column = first; column < run_.end; ++column, ++index) {
      const auto number = static_cast<int32_t>(value(row, column));
      if (type == ElementType::kInt64) {
        static_cast<int64_t*>(tensor.data())[index] = number;
      } else {
        tensor.int32s()[index] = number;
      }
    }
  }
  return tensor;
}

// piece(row) is a batch of one.
template <class Piece>
Tensor GraphTensors::stack(Piece piece) const {
  std::vector<Tensor> pieces;
  pieces.reserve(run_.rows.size());
  while (pieces.size() < run_.rows.size()) pieces.push_back(piece(pieces.size()));
  constexpr size_t kCombinedCacheRank = 5;  // GPT-2's has keys and values first, then the batch
  if (pieces.size() == 1) return std::move(pieces[0]);
  return joined(pieces, pieces[0].shape().size() == kCombinedCacheRank ? 1 : 0);
}

// A row as the graph had seen it after column `end`: a padded prompt runs with its pads, and later
// tokens take their places.
Sequence GraphTensors::context_up_to(size_t index, size_t end) const {
  const Row& row = run_.rows[index];
  Sequence sequence = row.context;
  const size_t real_end = end > row.padding_end ? end : std::min(end, row.padding_begin);
  const size_t pads_after = end > row.padding_end ? 0 : row.padding_end - row.padding_begin;
  sequence.truncate(sequence.tokens().size() - (row.shown.size() - real_end - pads_after));
  sequence.append(std::span(row.shown).subspan(real_end, end - real_end));
  return sequence;
}

void GraphTensors::run(size_t row, Sequence& sequence, std::span<float> logits,
                       OutputTap* tap) const {
  const Scheduler::Request request{&sequence, logits, batch_.extra_inputs(row), tap};
  model_.scheduler().run({&request, 1}, batch_.terminated);
}

Tensor GraphTensors::logits(const Signature::Port& port) const {
  const bool pruned = port.shape.size() == 3 && port.shape[1] == 1;
  const auto columns = static_cast<int64_t>(pruned ? 1 : run_.end - run_.first);
  Tensor logits(ElementType::kFloat32,
                {std::ssize(run_.rows), columns, model_.config().vocab_size});
  const size_t row_size = logits.floats().size() / run_.rows.size();
  for (size_t row = 0; row < run_.rows.size(); ++row) {
    Sequence sequence = context_up_to(row, run_.end);
    run(row, sequence, logits.floats().subspan(row * row_size, row_size), nullptr);
  }
  return narrowed(std::move(logits), port.type);
}

Tensor GraphTensors::embeddings(const Signature::Port& port) const {
  const size_t columns = run_.end - run_.first;
  const size_t width = model_.scheduler().limits().embedding_size;
  const auto piece = [&](size_t row) {
    const Sequence sequence = context_up_to(row, run_.end);
    const size_t end = sequence.tokens().size();
    EncodedPrompt run = sequence.slice(end - columns, end);
    // Any id serves for a placeholder, whose row is replaced.
    for (const EmbeddedSpan& span : run.spans) std::fill_n(&run.tokens[span.first], span.count, 0);
    const ort::FloatRows text = model_.embedding_graph()->embed(run.tokens);
    Tensor rows(ElementType::kFloat32, {1, std::ssize(run.tokens), static_cast<int64_t>(width)});
    std::copy_n(text.values.get(), columns * width, rows.floats().begin());
    for (const EmbeddedSpan& span : run.spans) {
      std::copy_n(span.rows.get(), span.count * width, &rows.floats()[span.first * width]);
    }
    return rows;
  };
  return narrowed(stack(piece), port.type);
}

// [3, rows, columns]: times, rows and columns.
Tensor GraphTensors::grid_positions(ElementType type) const {
  std::vector<std::vector<GridPosition>> grids(run_.rows.size());
  for (size_t row = 0; row < grids.size(); ++row) {
    const Sequence sequence = context_up_to(row, run_.end);
    const size_t end = sequence.tokens().size();
    sequence.media().list_grid_positions(end - (run_.end - run_.first), end, grids[row]);
  }
  Tensor planes(type, {3, std::ssize(run_.rows), static_cast<int64_t>(run_.end - run_.first)});
  auto next = planes.bytes().begin();
  for (const auto axis : {&GridPosition::time, &GridPosition::row, &GridPosition::column}) {
    const Tensor plane = integers(type, run_.first, [&](const Row& row, size_t at) {
      return is_padding(row, at) ? 0 : grids[&row - run_.rows.data()][at - run_.first].*axis;
    });
    next = std::ranges::copy(plane.bytes(), next).out;
  }
  return planes;
}

Tensor GraphTensors::cache(const Role& role, size_t end) const {
  const CachePart part = role.name.ends_with("_key_names") ? CachePart::kKeys : CachePart::kValues;
  return stack([&](size_t row) {
    Sequence sequence = context_up_to(row, shared_length_ ? run_.end : std::max<size_t>(end, 1));
    run(row, sequence, {}, nullptr);
    return resized(model_.scheduler().read_cache(sequence, role.layer, part), 2,
                   shared_length_.value_or(end));
  });
}

// Any other output is [batch, columns, ...], or is the state after the last column.
Tensor GraphTensors::tapped(const std::string& name, size_t end) const {
  const std::optional<Role> role = find_role(model_.config().decoder.outputs, name);
  const bool is_state = role && role->name.starts_with("present_");
  return stack([&](size_t row) {
    Sequence sequence = context_up_to(row, end);
    // A runner that cannot truncate replays the earlier tokens, and does so untapped.
    const size_t kept = sequence.tokens().size() - (is_state ? 1 : end - run_.first);
    const EncodedPrompt last = sequence.slice(kept, sequence.tokens().size());
    sequence.truncate(kept);
    run(row, sequence, {}, nullptr);
    sequence.append(last);
    OutputTap tap{name, {}};
    run(row, sequence, {}, &tap);
    return tap.pieces.size() == 1 ? std::move(tap.pieces[0]) : joined(tap.pieces, 1);
  });
}

Tensor GraphTensors::input(const std::string& name) const {
  const Signature::Port& port = find_port(model_.signature().inputs, name, "input");
  const DecoderConfig& decoder = model_.config().decoder;
  const std::optional<Role> role = find_role(decoder.inputs, name);
  if (!role) {
    const NamedTensors& bound = *batch_.extra_inputs(0).tensors;
    if (!bound.contains(name)) fail("no tensor was set for the input \"{}\"", name);
    Tensor copy(port.type, bound.at(name)->shape());
    std::ranges::copy(bound.at(name)->bytes(), copy.bytes().begin());
    return copy;
  }
  if (role->name == "input_ids") {
    return integers(port.type, run_.first, [](const Row& row, size_t at) { return row.shown[at]; });
  }
  if (role->name == "attention_mask") {
    return integers(port.type, 0, [](const Row& row, size_t at) { return !is_padding(row, at); });
  }
  if (role->name == "inputs_embeds" && model_.embedding_graph()) return embeddings(port);
  if (role->name == "position_ids") {
    if (port.shape.size() == 3) return grid_positions(port.type);
    return integers(port.type, run_.first, [](const Row& row, size_t at) {
      if (at < row.padding_end) return is_padding(row, at) ? 0 : at;
      return at - (row.padding_end - row.padding_begin);
    });
  }
  if (is_cache(role)) return narrowed(cache(*role, run_.first), port.type);
  // Other state is what the run before gave out, and starts as zeros or as nothing.
  const auto present = decoder.outputs.find(formatted("present{}", role->name.substr(4)));
  if (!role->name.starts_with("past_") || present == decoder.outputs.end()) {
    fail("the input \"{}\" cannot be read back", name);
  }
  const std::string output = name_for_layer(present->second, role->layer);
  if (run_.first > 0) return tapped(output, run_.first);
  std::vector<int64_t> shape = tapped(output, 1).shape();
  if (role->name == "past_names") shape.at(3) = 0;
  return {port.type, std::move(shape)};
}

Tensor GraphTensors::output(const std::string& name) const {
  const std::optional<GraphConfig>& embedding = model_.config().embedding;
  if (embedding && name == embedding->outputs.at("inputs_embeds")) {
    return input(model_.config().decoder.inputs.at("inputs_embeds"));
  }
  const Signature::Port& port = find_port(model_.signature().outputs, name, "output");
  const std::optional<Role> role = find_role(model_.config().decoder.outputs, name);
  if (role && role->name == "logits") return logits(port);
  return is_cache(role) ? narrowed(cache(*role, run_.end), port.type) : tapped(name, run_.end);
}

}  // namespace tokenmill
