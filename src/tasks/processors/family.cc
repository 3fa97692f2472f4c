#include "tasks/processors/family.h"

#include <algorithm>

#include "base/format.h"
#include "base/log.h"

namespace tokenmill {

const Tensor& add_tensor(NamedTensors& tensors, const char* name, ElementType type,
                         std::initializer_list<size_t> shape) {
  return *(tensors[name] =
               std::make_shared<Tensor>(type, std::vector<int64_t>(shape.begin(), shape.end())));
}

void add_sizes(NamedTensors& tensors, const char* name, std::initializer_list<size_t> shape,
               const std::vector<size_t>& values) {
  std::ranges::copy(values, add_tensor(tensors, name, ElementType::kInt64, shape).int64s().begin());
}

std::span<float> row_of(const Tensor& tensor, size_t index) {
  const size_t length = tensor.floats().size() / tensor.shape().front();
  return tensor.floats().subspan(index * length, length);
}

std::vector<float> samples_up_to(const AudioFile& sound, int rate, size_t limit) {
  std::vector<float> samples = sound.samples(rate, limit + 1);
  if (samples.size() > limit) {
    log::warning(formatted("the processor takes only the first {} seconds of {}", limit / rate,
                           sound.name()));
    samples.pop_back();
  }
  return samples;
}

}  // namespace tokenmill
