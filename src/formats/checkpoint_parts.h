#pragma once

#include <cstddef>
#include <filesystem>
#include <string>

#include "formats/json_value.h"
#include "formats/safetensors.h"
#include "model/settings.h"
#include "model/transformer.h"

// What the readers of a checkpoint's decoder and of its encoders have in common.
namespace tokenmill {

// Throws Unsupported for a name that we lack.
Activation activation_named(const JsonValue& name);

// Throws Unsupported if config.json says that the weights are quantised already.
void check_unquantised(const JsonValue& root);

// Quantised as it is read, unless the weights are to stay as they are.
MatrixPtr in_form(CheckpointWeights weights, MatrixPtr floats);

// `name` is the module's. These take its weight and its bias.
Linear take_linear(Safetensors& tensors, const std::string& name, size_t rows, size_t columns,
                   bool biased = true);
Norm take_layer_norm(Safetensors& tensors, const std::string& name, size_t size, float epsilon);

// A tensor that we skipped would be a step of the forward pass that we skipped.
[[noreturn]] void refuse_unused(const std::filesystem::path& folder, const std::string& tensor);

}  // namespace tokenmill
