#include "fuzz/models.h"

#include <algorithm>

#include "formats/checkpoint.h"
#include "formats/image_checkpoint.h"
#include "formats/onnx/recogniser.h"
#include "formats/onnx/whisper_recogniser.h"
#include "formats/whisper_checkpoint.h"
#include "model/linears.h"

namespace tokenmill::fuzz {
namespace {

// Each buffer is of just the size that Matrix asks for.
void read(const MatrixPtr& matrix) {
  if (!matrix || matrix->rows() == 0) return;
  std::vector<float> row(matrix->columns());
  matrix->read_floats(matrix->rows() - 1, 1, row.data());
  if (!matrix->form().quantised()) return;
  const size_t count = std::min<size_t>(matrix->rows(), 8);  // a square of 4-bit codes
  std::vector<uint8_t> codes(count * matrix->code_bytes_per_row());
  std::vector<float> scales(count * matrix->blocks_per_row());
  std::vector<uint8_t> zero_points(matrix->form().has_zero_points ? scales.size() : 0);
  matrix->read_blocks(matrix->rows() - count, count,
                      {codes.data(), scales.data(), zero_points.data()});
  matrix->release(matrix->rows() - count, count);
}

void read(const std::vector<Linear*>& linears) {
  for (const Linear* linear : linears) read(linear->weight);
}

void read(const RotaryTables& tables) {
  read(tables.cos);
  read(tables.sin);
}

void read(Transformer model) {
  read(linears_of(model));
  model.head.weight->narrowest_scale_type();
  read(model.embedding);
  read(model.positions);
  for (const Rotary& rotary : model.rotaries) {
    read(rotary.tables);
    if (rotary.long_tables) read(*rotary.long_tables);
  }
  read_weights(model.low_ranks);
  for (const AdapterSlot& slot : model.adapter_slots) {
    if (slot.fallback) read_weights({*slot.fallback});
  }
}

void read(SpeechModel model) {
  read(linears_of(model.encoder));
  read(model.encoder.positions);
  read(std::move(model.decoder));
}

void read(ImageEncoder encoder) {
  read(linears_of(encoder.body.layers));
  read(std::vector{&encoder.patches, &encoder.connector});
  read(encoder.positions);
}

}  // namespace

void read_weights(const std::vector<LowRank>& updates) {
  for (const LowRank& update : updates) {
    read(update.a);
    read(update.b);
  }
}

void read_model(const Config& config) {
  const bool whisper = config.type == "whisper";
  if (config.format == ModelFormat::kGenAi) {
    return whisper ? read(recognise_whisper(config)) : read(recognise_decoder(config));
  }
  using enum CheckpointWeights;
  constexpr CheckpointWeights kForms[] = {kOriginal, kInt8, kInt4};
  const CheckpointWeights form = kForms[config.context_length % std::size(kForms)];
  whisper ? read(read_whisper_checkpoint(config, form)) : read(read_checkpoint(config, form));
  if (auto encoder = read_image_encoder(config, form)) read(std::move(*encoder));
}

}  // namespace tokenmill::fuzz
