#include "engine/picker.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "decode/beam_search.h"
#include "decode/penalties.h"
#include "engine/row_sampler.h"

namespace tokenmill {
namespace {

class RowPicker final : public Picker {
 public:
  RowPicker(Batch& batch, const GeneratorParams& params, bool keep_eos)
      : batch_(batch),
        sampler_(params.search, batch.model().config().vocab_size),
        keep_eos_(keep_eos),
        skips_ahead_(params.guidance && params.fast_forward && batch.rows().size() == 1) {
    for (size_t row = 0; params.guidance && row < batch.rows().size(); ++row) {
      sampler_.guides.push_back(batch.model().grammars().make_guide(*params.guidance));
    }
  }

  void restart() override {
    if (ended_) rewound();
    for (Row& row : batch_.rows()) row.needs_logits = true;
    ended_ = false;
  }

  void rewound() override {
    for (Guide& guide : sampler_.guides) guide.restart();
    forced_.clear();
  }

  // The model runs them all in one step, when the next choice comes.
  bool skip_ahead(std::span<int32_t> next) override {
    if (forced_.empty()) return false;
    next[0] = forced_.front();
    sampler_.guides[0].accept(next[0]);
    batch_.push(next);
    forced_.erase(forced_.begin());
    return true;
  }

  size_t best_count(const SearchOptions& options) const override {
    return sampler_.best_count(batch_, options);
  }

  void pick(const SearchOptions& options, std::span<int32_t> next) override {
    sampler_.sample(batch_, options, next);
    const Config& config = batch_.model().config();
    const std::span<Row> rows = batch_.rows();
    std::vector<Row*> ending;
    ended_ = true;
    for (size_t row = 0; row < rows.size(); ++row) {
      if (!rows[row].needs_logits) {
        next[row] = config.pad_token_id;
      } else if (std::ranges::count(config.eos_token_ids, next[row]) > 0) {
        ending.push_back(&rows[row]);
      } else {
        ended_ = false;
      }
    }
    // The last rows to end can still be asked for their logits.
    for (Row* row : ending) row->needs_logits = ended_;
    if (!ended_ || keep_eos_) batch_.push(next);
    if (!ended_ && skips_ahead_) forced_ = sampler_.guides[0].forced_tokens();
  }

  bool ended() const override { return ended_; }
  size_t result_count() const override { return batch_.rows().size(); }
  std::span<const int32_t> result(size_t row) const override { return batch_.rows()[row].shown; }

 private:
  Batch& batch_;
  RowSampler sampler_;
  bool keep_eos_;
  bool skips_ahead_;
  std::vector<int32_t> forced_;
  bool ended_ = false;
};

class BeamPicker final : public Picker {
 public:
  BeamPicker(Batch& batch, const SearchOptions& options, size_t capacity)
      : batch_(batch),
        width_(options.num_beams),
        searches_(batch.prompts(), BeamSearch(options, batch.model().config().eos_token_ids,
                                              batch.model().config().pad_token_id)),
        results_(batch.prompts() * options.num_return_sequences) {
    if (options.do_sample && options.top_k != 1 && options.temperature != 0) {
      fail("num_beams is {}, and beam search cannot sample: turn do_sample off", width_);
    }
    for (std::vector<int32_t>& result : results_) result.reserve(capacity);
    mark_open_beams();
  }

  void restart() override { rank(); }

  // Only a prompt's first beam runs, and the others are the same text.
  void scored() override {
    for (size_t row = 0; !started_ && row < batch_.rows().size(); ++row) {
      if (row % width_ == 0) continue;
      std::ranges::copy(batch_.logits(row - row % width_), batch_.logits(row).begin());
    }
  }

  void pick(const SearchOptions& options, std::span<int32_t> next) override {
    std::vector<size_t> parents;
    for (size_t prompt = 0; prompt < searches_.size(); ++prompt) {
      BeamSearch& search = searches_[prompt];
      const size_t first = prompt * width_;
      for (size_t beam = 0; beam < width_; ++beam) {
        if (!search.is_open(beam)) continue;
        const size_t row = first + beam;
        search.propose(beam, penalise(batch_.logits(row), batch_.rows()[row].shown,
                                      batch_.model().config().eos_token_ids, options, buffer_));
      }
      for (const BeamSearch::Extension& extension : search.advance(beams_of(prompt))) {
        next[parents.size()] = extension.token;
        parents.push_back(first + extension.parent);
      }
    }
    batch_.reorder(parents);
    batch_.push(next);
    started_ = true;
    mark_open_beams();
    rank();
  }

  bool ended() const override { return std::ranges::all_of(searches_, &BeamSearch::done); }
  size_t result_count() const override { return results_.size(); }
  std::span<const int32_t> result(size_t index) const override { return results_[index]; }

 private:
  std::vector<std::span<const int32_t>> beams_of(size_t prompt) const {
    std::vector<std::span<const int32_t>> beams;
    for (const Row& row : batch_.rows().subspan(prompt * width_, width_)) {
      beams.emplace_back(row.shown);
    }
    return beams;
  }

  void mark_open_beams() {
    for (size_t row = 0; row < batch_.rows().size(); ++row) {
      batch_.rows()[row].needs_logits = searches_[row / width_].is_open(row % width_);
    }
  }

  void rank() {
    const size_t each = results_.size() / searches_.size();
    for (size_t prompt = 0; prompt < searches_.size(); ++prompt) {
      const auto texts = searches_[prompt].ranked(beams_of(prompt));
      for (size_t i = 0; i < each; ++i) {
        results_[prompt * each + i].assign(texts[i].begin(), texts[i].end());
      }
    }
  }

  Batch& batch_;
  size_t width_;
  std::vector<BeamSearch> searches_;
  std::vector<std::vector<int32_t>> results_;
  bool started_ = false;
  std::vector<float> buffer_;
};

}  // namespace

std::unique_ptr<Picker> make_row_picker(Batch& batch, const GeneratorParams& params,
                                        bool keep_eos) {
  return std::make_unique<RowPicker>(batch, params, keep_eos);
}

std::unique_ptr<Picker> make_beam_picker(Batch& batch, const SearchOptions& options,
                                         size_t capacity) {
  return std::make_unique<BeamPicker>(batch, options, capacity);
}

}  // namespace tokenmill
