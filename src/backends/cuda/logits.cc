#include "backends/cuda/logits.h"

#include <algorithm>

#include "backends/cuda/launch_plans.h"

namespace tokenmill::cuda {

Logits::Memory::Memory(Scratch& scratch, size_t vocab_size)
    : logits{scratch.values<float>(kFewRows * vocab_size), static_cast<int>(vocab_size)} {
  for (uint64_t*& keys : kept)
    keys = scratch.values<uint64_t>(kFewRows * ceil_div(vocab_size, kSelectPart) * kMaxBest);
}

Logits::Logits(const Gpu& gpu, Scratch& scratch, size_t vocab_size)
    : gpu_(gpu),
      memory_(scratch, vocab_size),
      best_(gpu.allocate_on_host(sizeof(Candidate) * kFewRows * kMaxBest)) {}

int Logits::best_count(std::span<const Answer> answers) {
  size_t most = 0;
  for (const Answer& answer : answers) {
    if (!answer.step->best.empty()) most = std::max(most, answer.step->best_count);
  }
  return static_cast<int>(most);
}

void Logits::select(int rows, int best_count) const {
  SelectCall call = {memory_.logits.data, memory_.kept[0], memory_.logits.stride,
                     best_count,          memory_.kept[1], best_.data<Candidate>()};
  for (int round = 0, parts = 0; parts != 1; ++round) {
    parts = ceil_div(call.count, kSelectPart);
    gpu_.launch({{KernelKind::kSelect}, {parts, rows, 1}, kSelectThreads, kSelectSharedBytes},
                call);
    call = {nullptr, call.kept, parts * best_count, best_count, memory_.kept[round % 2], call.best};
  }
}

void Logits::deliver(std::span<const Answer> answers) const {
  const size_t vocab_size = memory_.logits.stride;
  for (int index = 0; const auto& [step, row] : answers) {
    if (step->best.empty())
      gpu_.copy(&step->logits[row * vocab_size], memory_.logits[index], vocab_size * sizeof(float));
    ++index;
  }
  gpu_.finish();
  const Rows<Candidate> best = {best_.data<Candidate>(), best_count(answers)};
  for (int index = 0; const auto& [step, row] : answers) {
    if (!step->best.empty())
      std::copy_n(best[index], step->best_count, &step->best[row * step->best_count]);
    ++index;
  }
}

}  // namespace tokenmill::cuda
