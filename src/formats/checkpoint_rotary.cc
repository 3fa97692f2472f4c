#include "formats/checkpoint_rotary.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "base/error.h"

// The arithmetic follows transformers' fp32 step by step. Doubles would be nearer the formula, but
// not what models were trained on: far into the context, the angles differ in the third decimal.
namespace tokenmill {
namespace {

constexpr float kDefaultTheta = 10000;

class RotaryTable final : public Matrix {
 public:
  RotaryTable(size_t positions, std::vector<float> frequencies, float (*wave)(float))
      : Matrix(positions, frequencies.size(), {}),
        frequencies_(std::move(frequencies)),
        wave_(wave) {}

  void read_floats(size_t first_row, size_t count, float* values) const override {
    for (size_t position = first_row; position < first_row + count; ++position) {
      for (const float frequency : frequencies_) {
        *values++ = wave_(static_cast<float>(position) * frequency);
      }
    }
  }

 private:
  std::vector<float> frequencies_;
  float (*wave_)(float);
};

float positive(const JsonValue& value) {
  const auto number = static_cast<float>(value.number());
  if (number <= 0 || !std::isnormal(number)) value.reject("a positive number that a float holds");
  return number;
}

// Transformers 5 keeps every parameter in one object. Version 4 has some beside it.
class Parameters {
 public:
  explicit Parameters(JsonValue config) : config_(std::move(config)) {
    object_ = config_.find("rope_scaling");
    if (!object_ || object_->members().empty()) object_ = config_.find("rope_parameters");
    if (!object_) return;
    for (const auto& [name, value] : object_->members()) {
      if (!value.is_object()) continue;
      throw Unsupported(value.describe() + ", but all layers must share one rotary embedding");
    }
  }

  std::optional<JsonValue> find(std::string_view key) const {
    const auto value = object_ ? object_->find(key) : std::nullopt;
    return value ? value : config_.find(key);
  }

  std::optional<JsonValue> type() const {
    if (!object_) return std::nullopt;
    const auto value = object_->find("rope_type");
    return value ? value : object_->find("type");
  }

  float factor(std::string_view key) const { return positive(object_->at(key)); }

  float original_length() const {
    const auto length = find("original_max_position_embeddings");
    return positive(length ? *length : config_.at("max_position_embeddings"));
  }

 private:
  JsonValue config_;
  std::optional<JsonValue> object_;
};

void scale_linear(const Parameters& parameters, std::vector<float>& frequencies) {
  const float factor = parameters.factor("factor");
  for (float& frequency : frequencies) frequency /= factor;
}

// Slows the long waves, keeps the short ones, and blends those between.
void scale_llama3(const Parameters& parameters, std::vector<float>& frequencies) {
  const float factor = parameters.factor("factor");
  const float low = parameters.factor("low_freq_factor");
  const float high = parameters.factor("high_freq_factor");
  const float length = parameters.original_length();
  for (float& frequency : frequencies) {
    // PyTorch divides a number by a tensor through the tensor's reciprocal.
    const float wavelength = 1 / frequency * (2 * std::numbers::pi_v<float>);
    if (wavelength > length / low) {
      frequency /= factor;
    } else if (wavelength >= length / high) {
      const float blend = (1 / wavelength * length - low) / (high - low);
      frequency = (1 - blend) * frequency / factor + blend * frequency;
    }
  }
}

struct Scaling {
  std::string_view type;
  void (*apply)(const Parameters&, std::vector<float>& frequencies);
};

constexpr Scaling kScalings[] = {
    {"default", [](const Parameters&, std::vector<float>&) {}},
    {"linear", scale_linear},
    {"llama3", scale_llama3},
};

const Scaling& find_scaling(const JsonValue& type) {
  std::string known;
  for (const Scaling& scaling : kScalings) {
    if (scaling.type == type.text()) return scaling;
    known += formatted("{}{}", known.empty() ? "" : ", ", scaling.type);
  }
  throw Unsupported(formatted("{}; the supported rotary types are {}", type.describe(), known));
}

}  // namespace

Rotary read_rotary(const JsonValue& config, size_t head_size, size_t positions) {
  const Parameters parameters(config);
  if (const auto part = parameters.find("partial_rotary_factor"); part && part->number() != 1) {
    throw Unsupported(part->describe() + ", and only 1 is supported");
  }
  if (head_size % 2 != 0) {
    fail("{}: the head size is {}, and should be even", config.source(), head_size);
  }
  const auto given_theta = parameters.find("rope_theta");
  const double theta = given_theta ? positive(*given_theta) : kDefaultTheta;
  std::vector<float> frequencies(head_size / 2);
  for (size_t pair = 0; pair < frequencies.size(); ++pair) {
    const float exponent = static_cast<float>(2 * pair) / static_cast<float>(head_size);
    frequencies[pair] = 1 / static_cast<float>(std::pow(theta, exponent));
  }
  if (const auto type = parameters.type()) find_scaling(*type).apply(parameters, frequencies);

  const auto table = [&](float (*wave)(float)) {
    return std::make_shared<RotaryTable>(positions, frequencies, wave);
  };
  return {{table([](float angle) { return std::cos(angle); }),
           table([](float angle) { return std::sin(angle); })}};
}

}  // namespace tokenmill
