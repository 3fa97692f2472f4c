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

struct Waves {
  std::vector<float> frequencies;  // in radians a position, for each pair
  float amplitude = 1;
};

class RotaryTable final : public Matrix {
 public:
  RotaryTable(size_t positions, Waves waves, float (*wave)(float))
      : Matrix(positions, waves.frequencies.size(), {}), waves_(std::move(waves)), wave_(wave) {}

  void read_floats(size_t first_row, size_t count, float* values) const override {
    for (size_t position = first_row; position < first_row + count; ++position) {
      for (const float frequency : waves_.frequencies) {
        *values++ = wave_(static_cast<float>(position) * frequency) * waves_.amplitude;
      }
    }
  }

 private:
  Waves waves_;
  float (*wave_)(float);
};

RotaryTables tables_of(const Waves& waves, size_t positions) {
  const auto table = [&](float (*wave)(float)) {
    return std::make_shared<RotaryTable>(positions, waves, wave);
  };
  return {table([](float angle) { return std::cos(angle); }),
          table([](float angle) { return std::sin(angle); })};
}

// Transformers 5 keeps every parameter in one object. Version 4 has some beside it.
class Parameters {
 public:
  // The first object that has a key gives its value.
  Parameters(const CheckpointSettings& settings, std::vector<JsonValue> objects,
             std::string_view theta_key, size_t head_size)
      : settings_(settings), objects_(std::move(objects)) {
    const auto theta = find("rope_theta");
    theta_ = positive_float(theta ? *theta : settings.at(theta_key));
    turned_ = turned_values(head_size);
  }

  std::optional<JsonValue> find(std::string_view key) const {
    for (const JsonValue& object : objects_) {
      if (auto value = object.find(key)) return value;
    }
    return std::nullopt;
  }

  JsonValue at(std::string_view key) const {
    const auto value = find(key);
    return value ? *value : objects_.front().at(key);
  }

  float number(std::string_view key) const { return positive_float(at(key)); }
  float number_or(std::string_view key, double fallback) const {
    return find(key) ? number(key) : static_cast<float>(fallback);
  }

  std::optional<JsonValue> type() const {
    for (const JsonValue& object : objects_) {
      if (auto value = object.find("rope_type")) return value;
      if (auto value = object.find("type")) return value;
    }
    return std::nullopt;
  }

  int32_t original_length() const {
    auto length = settings_.find("original_max_position_embeddings");
    if (!length) length = find("original_max_position_embeddings");
    return (length ? *length : settings_.at("max_position_embeddings")).integer_from(2);
  }

  // How many times longer than the original the context is.
  float stretch() const {
    return number_or("factor",
                     settings_.at("max_position_embeddings").number() / original_length());
  }

  double theta() const { return theta_; }
  size_t pairs() const { return turned_ / 2; }

  // The positions in which a pair turns by a radian, before any scaling.
  float period(size_t pair) const {
    const float exponent = static_cast<float>(2 * pair) / static_cast<float>(turned_);
    return static_cast<float>(std::pow(theta_, exponent));
  }

 private:
  size_t turned_values(size_t head_size) const {
    auto part = find("partial_rotary_factor");
    if (!part) part = settings_.find("partial_rotary_factor");
    const double share = part ? part->number() : 1;
    if (share != 1 && !settings_.feature("partial_rotary_factor")) {
      throw Unsupported(part->describe() + ", and this family turns whole heads");
    }
    if (share <= 0 || share > 1) part->reject("above 0, and 1 at most");
    const auto turned = static_cast<size_t>(static_cast<double>(head_size) * share);
    if (turned == 0 || turned % 2 != 0) {
      fail("{}: {} of a head's {} values would turn, and they must make pairs",
           settings_.root().source(), turned, head_size);
    }
    return turned;
  }

  const CheckpointSettings& settings_;
  std::vector<JsonValue> objects_;
  double theta_;
  size_t turned_;
};

Waves unscaled(const Parameters& parameters) {
  Waves waves;
  for (size_t pair = 0; pair < parameters.pairs(); ++pair) {
    waves.frequencies.push_back(1 / parameters.period(pair));
  }
  return waves;
}

Waves linear(const Parameters& parameters) {
  Waves waves = unscaled(parameters);
  const float factor = parameters.number("factor");
  for (float& frequency : waves.frequencies) frequency /= factor;
  return waves;
}

// Slows the long waves, keeps the short ones, and blends those between.
Waves llama3(const Parameters& parameters) {
  Waves waves = unscaled(parameters);
  const float factor = parameters.number("factor");
  const float low = parameters.number("low_freq_factor");
  const float high = parameters.number("high_freq_factor");
  const auto length = static_cast<float>(parameters.original_length());
  for (float& frequency : waves.frequencies) {
    // PyTorch divides a number by a tensor through the tensor's reciprocal.
    const float wavelength = 1 / frequency * (2 * std::numbers::pi_v<float>);
    if (wavelength > length / low) {
      frequency /= factor;
    } else if (wavelength >= length / high) {
      const float blend = (1 / wavelength * length - low) / (high - low);
      frequency = (1 - blend) * frequency / factor + blend * frequency;
    }
  }
  return waves;
}

float yarn_amplitude(const Parameters& parameters) {
  const auto gain = [&](double weight) {
    return 1 + 0.1 * weight * std::log(std::max<double>(parameters.stretch(), 1));
  };
  const auto weight = [&](std::string_view key) {
    const auto value = parameters.find(key);
    return value ? value->number() : 0;
  };
  const double above = weight("mscale");
  const double below = weight("mscale_all_dim");
  return parameters.number_or("attention_factor",
                              above != 0 && below != 0 ? gain(above) / gain(below) : gain(1));
}

// As Llama 3's, but the blend is even over the pairs between.
Waves yarn(const Parameters& parameters) {
  const auto pairs = static_cast<double>(parameters.pairs());
  const auto pair_that_makes = [&](double turns) {
    const double period = parameters.original_length() / (turns * 2 * std::numbers::pi);
    return pairs * std::log(period) / std::log(parameters.theta());
  };
  double first = pair_that_makes(parameters.number_or("beta_fast", 32));
  double last = pair_that_makes(parameters.number_or("beta_slow", 1));
  if (const auto whole = parameters.find("truncate"); !whole || whole->boolean()) {
    first = std::floor(first);
    last = std::ceil(last);
  }
  first = std::max(first, 0.0);
  last = std::min(last, 2 * pairs - 1);
  const auto span = static_cast<float>(last == first ? 0.001 : last - first);

  Waves waves{{}, yarn_amplitude(parameters)};
  const float stretch = parameters.stretch();
  for (size_t pair = 0; pair < parameters.pairs(); ++pair) {
    const float along = (static_cast<float>(pair) - static_cast<float>(first)) / span;
    const float kept = 1 - std::clamp(along, 0.0F, 1.0F);
    const float period = parameters.period(pair);
    waves.frequencies.push_back(1 / (stretch * period) * (1 - kept) + 1 / period * kept);
  }
  return waves;
}

// Each pair is slowed by a factor of its own.
Waves long_rope_waves(const Parameters& parameters, std::string_view factors_key) {
  const JsonValue list = parameters.at(factors_key);
  const std::vector<JsonValue> factors = list.elements();
  if (factors.size() != parameters.pairs())
    list.reject(formatted("{} numbers", parameters.pairs()));
  const double growth =
      std::log(std::max<double>(parameters.stretch(), 1)) / std::log(parameters.original_length());
  Waves waves{{}, parameters.number_or("attention_factor", std::sqrt(1 + growth))};
  for (size_t pair = 0; pair < factors.size(); ++pair) {
    waves.frequencies.push_back(1 / (positive_float(factors[pair]) * parameters.period(pair)));
  }
  return waves;
}

Rotary long_rope(const Parameters& parameters, size_t positions) {
  const size_t short_positions = std::min<size_t>(parameters.original_length(), positions);
  Rotary rotary{tables_of(long_rope_waves(parameters, "short_factor"), short_positions)};
  if (positions > short_positions) {
    rotary.long_tables = tables_of(long_rope_waves(parameters, "long_factor"), positions);
  }
  return rotary;
}

constexpr std::pair<std::string_view, Waves (*)(const Parameters&)> kScalings[] = {
    {"default", unscaled}, {"linear", linear}, {"llama3", llama3}, {"yarn", yarn}};

Rotary read_rotary(const Parameters& parameters, size_t positions) {
  const auto type = parameters.type();
  const std::string name = type ? type->text() : "default";
  // Phi-3's first releases gave LongRoPE two other names.
  if (name == "longrope" || name == "su" || (name == "yarn" && parameters.find("short_factor"))) {
    return long_rope(parameters, positions);
  }
  std::string known;
  for (const auto& [scaling, waves] : kScalings) {
    if (scaling == name) return {tables_of(waves(parameters), positions)};
    known += formatted("{}, ", scaling);
  }
  throw Unsupported(
      formatted("{}; the supported rotary types are {}longrope", type->describe(), known));
}

}  // namespace

std::vector<Rotary> read_rotaries(const CheckpointSettings& settings, size_t head_size,
                                  size_t positions) {
  const auto read = [&](std::string_view theta_key,
                        std::initializer_list<std::optional<JsonValue>> candidates) {
    std::vector<JsonValue> objects;
    for (const auto& object : candidates) {
      if (object) objects.push_back(*object);
    }
    return read_rotary(Parameters(settings, std::move(objects), theta_key, head_size), positions);
  };
  const auto scaling = settings.find("rope_scaling");
  const auto parameters = settings.find("rope_parameters");
  if (settings.feature("rope_local_base_freq")) {
    const auto of = [&](std::string_view layer_type) {
      return parameters ? parameters->find(layer_type) : std::nullopt;
    };
    return {read("rope_theta", {scaling, of("full_attention")}),
            read("rope_local_base_freq", {of("sliding_attention")})};
  }
  const auto object = scaling && !scaling->members().empty() ? scaling : parameters;
  if (object && (object->find("full_attention") || object->find("sliding_attention"))) {
    throw Unsupported(object->describe() + ", but this family's layers share one rotary embedding");
  }
  return {read("rope_theta", {object})};
}

}  // namespace tokenmill
