#include "backends/cpu/speech_encoder.h"

#include <algorithm>
#include <vector>

#include "backends/cpu/cross_attention.h"
#include "backends/cpu/encoder.h"
#include "base/arithmetic.h"
#include "model/clip_encoder.h"

namespace tokenmill::cpu {
namespace {

class PackedSpeechEncoder final : public ClipEncoder {
 public:
  PackedSpeechEncoder(const SpeechEncoder& encoder, const Shape& decoder, const Options& options)
      : ClipEncoder(encoder.mel_bins(), encoder.frames(), encoder.features_name),
        threads_(options.threads),
        kv_format_(*options.kernels, options.kv_type, decoder.head_size),
        kv_heads_(decoder.kv_heads),
        first_convolution_(encoder.first_convolution, options, Activation::kGelu),
        second_convolution_(encoder.second_convolution, options, Activation::kGelu),
        positions_(encoder.positions),
        body_(encoder.body, options) {
    for (const Linear& linear : encoder.keys_and_values) {
      keys_and_values_.emplace_back(linear, options);
    }
  }

 private:
  std::shared_ptr<CrossMemory> encode_clip(std::span<const float> features,
                                           const std::atomic<bool>& cancelled) const override {
    const size_t size = positions_->rows() * positions_->columns();
    const VirtualMemory memory(size * sizeof(float), VirtualMemory::Pages::kHuge);
    const std::span rows(memory.data<float>(), size);
    convolve(features, rows, cancelled);
    add_positions(rows);
    body_.run(rows, cancelled);
    return remember(rows, cancelled);
  }

  // With a frame of zeros on either side, the inputs of each output frame are consecutive.
  void convolve(std::span<const float> features, std::span<float> rows,
                const std::atomic<bool>& cancelled) const {
    const size_t bins = mel_bins();
    const size_t width = first_convolution_.outputs();
    std::vector<float> mels((frames() + 2) * bins);
    for (size_t frame = 0; frame < frames(); ++frame) {
      for (size_t bin = 0; bin < bins; ++bin) {
        mels[(frame + 1) * bins + bin] = features[bin * frames() + frame];
      }
    }
    const VirtualMemory memory((frames() + 1) * width * sizeof(float), VirtualMemory::Pages::kHuge);
    const std::span hidden(memory.data<float>(), (frames() + 1) * width);
    first_convolution_.slide(mels, bins, hidden.subspan(width), cancelled);
    second_convolution_.slide(hidden, kFramesPerPosition * width, rows, cancelled);
  }

  void add_positions(std::span<float> rows) const {
    const size_t width = positions_->columns();
    Team team(threads_);
    const Rows added(team.size(), width);
    team.for_each(positions_->rows(), [&](size_t row, size_t worker) {
      positions_->read_floats(row, 1, added[worker]);
      for (size_t i = 0; i < width; ++i) rows[row * width + i] += added[worker][i];
    });
  }

  std::shared_ptr<CrossKv> remember(std::span<const float> rows,
                                    const std::atomic<bool>& cancelled) const {
    auto memory = std::make_shared<CrossKv>();
    const size_t positions = positions_->rows();
    const size_t width = keys_and_values_[0].outputs();
    const VirtualMemory projected((positions * width + kBlock) * sizeof(float),
                                  VirtualMemory::Pages::kHuge);
    for (const LinearMap& projection : keys_and_values_) {
      projection.apply(rows, {projected.data<float>(), positions * width}, cancelled);
      Team team(threads_);
      memory->layers.emplace_back(kv_format_, kv_heads_, positions)
          .write(team, 0, positions, projected.data<float>(), width);
    }
    return memory;
  }

  size_t threads_;
  KvFormat kv_format_;
  size_t kv_heads_;
  LinearMap first_convolution_;
  LinearMap second_convolution_;
  MatrixPtr positions_;
  EncoderStack body_;
  std::vector<LinearMap> keys_and_values_;
};

}  // namespace

std::unique_ptr<MediaEncoder> make_speech_encoder(const SpeechEncoder& encoder,
                                                  const Shape& decoder, const Options& options) {
  return std::make_unique<PackedSpeechEncoder>(encoder, decoder, options);
}

size_t packed_bytes(const SpeechEncoder& encoder, const Options& options) {
  size_t bytes = packed_bytes(encoder.first_convolution, options) +
                 packed_bytes(encoder.second_convolution, options) +
                 packed_bytes(encoder.body, options);
  for (const Linear& linear : encoder.keys_and_values) bytes += packed_bytes(linear, options);
  return bytes;
}

size_t clip_bytes(const SpeechEncoder& encoder, const Shape& decoder, const Options& options) {
  const KvFormat format(*options.kernels, options.kv_type, decoder.head_size);
  const size_t pages = ceil_div(encoder.positions->rows(), kPageSize);
  return encoder.keys_and_values.size() * decoder.kv_heads * pages * format.head_bytes();
}

}  // namespace tokenmill::cpu
