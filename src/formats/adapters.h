#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <vector>

#include "base/tensor.h"
#include "model/adapter.h"
#include "model/transformer.h"

namespace tokenmill {

// The graph inputs that an .onnx_adapter file holds. They are copies, so the file may then change.
NamedTensors read_adapter_file(const std::filesystem::path& path);

// An update for each slot that the inputs fill. Fails unless each input is one of a slot's pair.
// A pair of rank 0 gives an `a` of no rows and a `b` of no columns: that update adds nothing, but
// still takes the place of its site's fallback.
std::vector<LowRank> fill_slots(const NamedTensors& inputs, std::span<const AdapterSlot> slots,
                                const Shape& shape);

// The LoRA adapter that PEFT saved in a folder, for a model of this shape.
std::vector<LowRank> read_peft_folder(const std::filesystem::path& folder, const Shape& shape,
                                      size_t layers);

}  // namespace tokenmill
