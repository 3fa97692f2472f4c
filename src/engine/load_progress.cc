#include "engine/load_progress.h"

#include <algorithm>
#include <atomic>
#include <thread>
#include <utility>

#include "base/os/fork.h"

namespace tokenmill {

struct LoadProgress::State {
  void tell(int now) {
    if (std::this_thread::get_id() != thread || now <= percent) return;
    percent = now;
    const MayFork may_fork;
    callback(now / 100.0);
  }

  ProgressCallback callback;
  std::thread::id thread = std::this_thread::get_id();
  int percent = -1;
  size_t percent_before_reading = 0;
  size_t weights = 0;
  std::atomic<size_t> weights_read = 0;
};

class LoadProgress::WatchedMatrix final : public Matrix {
 public:
  WatchedMatrix(MatrixPtr source, std::shared_ptr<State> state)
      : Matrix(source->rows(), source->columns(), source->form()),
        source_(std::move(source)),
        state_(std::move(state)) {}

  void read_floats(size_t first_row, size_t count, float* values) const override {
    source_->read_floats(first_row, count, values);
    note(count);
  }

  void read_blocks(size_t first_row, size_t count, const QuantisedRows& rows) const override {
    source_->read_blocks(first_row, count, rows);
    note(count);
  }

  FloatType narrowest_scale_type() const override { return source_->narrowest_scale_type(); }

  void release(size_t first_row, size_t count) const override {
    source_->release(first_row, count);
    note(0);  // in case only other threads have been reading
  }

 private:
  // A backend may read a matrix twice, and it counts once. The last percent is for what follows.
  void note(size_t count) const {
    State& state = *state_;
    const size_t unread = rows() - std::min(rows_read_.fetch_add(count), rows());
    const size_t read = state.weights_read += std::min(count, unread) * columns();
    const size_t first = state.percent_before_reading;
    state.tell(static_cast<int>(first + (99 - first) * read / state.weights));
  }

  MatrixPtr source_;
  std::shared_ptr<State> state_;
  mutable std::atomic<size_t> rows_read_ = 0;
};

LoadProgress::LoadProgress(ProgressCallback callback) {
  if (!callback) return;
  state_ = std::make_shared<State>();
  state_->callback = std::move(callback);
  reach(0);
}

void LoadProgress::reach(double share) const {
  if (state_) state_->tell(static_cast<int>(100 * share));
}

void LoadProgress::watch(const std::vector<Linear*>& linears) const {
  if (!state_) return;
  state_->percent_before_reading = static_cast<size_t>(state_->percent);
  for (Linear* linear : linears) {
    state_->weights += linear->weight->rows() * linear->weight->columns();
    linear->weight = std::make_shared<WatchedMatrix>(linear->weight, state_);
  }
}

}  // namespace tokenmill
