#include "engine/weights_room.h"

#include <optional>
#include <vector>

#include "backends/cpu/packer.h"
#include "model/linears.h"
#include "model/memory_room.h"

namespace tokenmill {
namespace {

using Projections = std::vector<cpu::Projection>;

void add(Projections& all, const std::vector<Linear*>& linears) {
  for (const Linear* linear : linears) all.push_back({linear->weight.get()});
}

void add(Projections& all, std::optional<ImagePlan>& images) {
  if (!images) return;
  add(all, linears_of(images->encoder.body.layers));
  add(all, {&images->encoder.patches, &images->encoder.connector});
}

// Whether fp32 values narrow to 16 bits is known only by reading them, which takes minutes for a
// model that is far too large. So they are read only where that decides.
void require_room(const Config& config, const Projections& all, const cpu::Options& options) {
  size_t least = 0;
  size_t most = 0;
  for (const auto& [matrix, order] : all) {
    const size_t outputs = options.kernels->panel_outputs;
    least += cpu::lay_out(*matrix, order, cpu::least_type(matrix->form()), outputs).bytes();
    most += cpu::lay_out(*matrix, order, matrix->form().type, outputs).bytes();
  }
  const MemoryRoom room;
  room.require(least, config.folder);
  if (!room.holds(most)) room.require(cpu::packed_bytes(all, options), config.folder);
}

}  // namespace

void require_room(const Config& config, CpuPlan& plan) {
  Projections all;
  add(all, linears_of(plan.transformer));
  if (plan.speech) add(all, linears_of(*plan.speech));
  add(all, plan.images);
  require_room(config, all, plan.options);
}

void require_room(const Config& config, CudaPlan& plan) {
  Projections all;
  add(all, plan.images);
  if (plan.images) require_room(config, all, plan.images->options);
}

}  // namespace tokenmill
