#include "backends/ort/speech_encoder.h"

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "backends/ort/cross_tensors.h"
#include "backends/ort/misfit.h"
#include "backends/ort/session.h"
#include "base/error.h"
#include "base/float_types.h"
#include "model/clip_encoder.h"
#include "model/speech_encoder.h"

namespace tokenmill::ort {
namespace {

// For each output of the encoder that is needed, the decoder's input that takes it.
using Wiring = std::map<std::string, std::string>;

class GraphSpeechEncoder final : public ClipEncoder {
 public:
  GraphSpeechEncoder(Session session, const std::string& input, const Signature::Port& port,
                     Wiring wiring)
      : ClipEncoder(port.shape[1], port.shape[2], input),
        session_(std::move(session)),
        input_(input),
        type_(port.type),
        wiring_(std::move(wiring)) {}

  ElementType float_type(std::string_view) const override { return type_; }

 private:
  std::shared_ptr<CrossMemory> encode_clip(std::span<const float> features,
                                           const std::atomic<bool>&) const override {
    const Tensor clip(type_, {1, static_cast<int64_t>(mel_bins()), static_cast<int64_t>(frames())});
    narrow(float_type_of(type_), features.data(), features.size(), clip.bytes().data());
    const Value borrowed = borrow(type_, clip.shape(), clip.bytes());
    Bindings inputs;
    Bindings outputs;
    inputs.add(input_, borrowed.get());
    for (const auto& [output, taker] : wiring_) outputs.add(output, nullptr);
    std::vector<Value> results;
    results.reserve(wiring_.size());

    session_.run(inputs, outputs);

    for (OrtValue* value : outputs.values) results.emplace_back(value, api().ReleaseValue);
    auto memory = std::make_shared<CrossTensors>();
    for (size_t index = 0; const auto& [output, taker] : wiring_) {
      memory->add(taker, view_of(results[index++].get()));
    }
    return memory;
  }

  Session session_;
  std::string input_;
  ElementType type_;
  Wiring wiring_;
};

}  // namespace

std::unique_ptr<MediaEncoder> load_speech_encoder(const Config& config, const Signature& decoder) {
  const GraphConfig graph = encoder_graph(config);
  Session session(config, graph, "encoder");
  const auto refuse = [&](const std::string& reason) { fail_as_misfit(config, graph, reason); };
  const Signature signature = session.signature();
  const std::string& input = graph.inputs.at("audio_features");
  if (!signature.inputs.contains(input) || signature.inputs.size() > 1) {
    refuse(formatted("its only input should be \"{}\"", input));
  }
  const Signature::Port& port = signature.inputs.at(input);
  if ((port.type != ElementType::kFloat32 && port.type != ElementType::kFloat16) ||
      port.shape.size() != 3 || port.shape[1] <= 0 || port.shape[2] <= 0) {
    refuse(formatted("\"{}\" should be floats, with a fixed number of mel bins and frames", input));
  }
  Wiring wiring;
  for (const auto& [name, unused] : decoder.inputs) {
    const std::optional<std::string> output = encoder_output_for(config, name);
    if (!output) continue;
    if (!signature.outputs.contains(*output) || !wiring.emplace(*output, name).second) {
      refuse(formatted("it has no output \"{}\" for the decoder's \"{}\"", *output, name));
    }
  }
  if (wiring.empty()) refuse("the decoder takes none of its outputs");
  return std::make_unique<GraphSpeechEncoder>(std::move(session), input, port, std::move(wiring));
}

}  // namespace tokenmill::ort
