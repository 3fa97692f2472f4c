#include "engine/picker.h"

#include <algorithm>
#include <ranges>
#include <utility>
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
    for (Guide& guide : sampler_.guides) guide.rewind_to(0);
    forced_.clear();
  }

  // The model runs them all in one step, when the next choice comes.
  bool skip_ahead(std::span<int32_t> next) override {
    if (forced_.empty()) return false;
    batch_.make_room_to_push();
    sampler_.guides[0].accept(forced_.front());
    next[0] = forced_.front();
    batch_.push(next);
    forced_.erase(forced_.begin());
    return true;
  }

  size_t best_count(const SearchOptions& options) const override {
    return sampler_.best_count(batch_, options);
  }

  void pick(const SearchOptions& options, std::span<int32_t> next) override {
    batch_.make_room_to_push();
    draw(options);
    const std::span<Row> rows = batch_.rows();
    ended_ = all_end();
    // The last rows to end can still be asked for their logits.
    for (size_t row = 0; !ended_ && row < rows.size(); ++row) rows[row].needs_logits = goes_on(row);
    std::ranges::copy(drawn_, next.begin());
    if (!ended_ || keep_eos_) batch_.push(next);
  }

  bool ended() const override { return ended_; }

  SavedPicks save() const override {
    SavedPicks saved;
    saved.random = sampler_.sampler.random_state();
    saved.ended = ended_;
    for (const Guide& guide : sampler_.guides) {
      saved.guided.emplace_back(guide.accepted().begin(), guide.accepted().end());
    }
    saved.forced = forced_;
    return saved;
  }

  void resume(const SavedPicks& saved) override {
    const size_t vocab_size = batch_.model().config().vocab_size;
    expect_intact(sampler_.sampler.set_random_state(saved.random), "random numbers");
    expect_intact(std::ranges::any_of(batch_.rows(), &Row::needs_logits), "rows");
    ended_ = saved.ended;
    for (size_t row = 0; row < std::min(sampler_.guides.size(), saved.guided.size()); ++row) {
      check_token_ids(saved.guided[row], {}, vocab_size);
      sampler_.guides[row].replay(saved.guided[row]);
    }
    check_token_ids(saved.forced, {}, vocab_size);
    if (skips_ahead_) forced_ = saved.forced;
  }

  size_t result_count() const override { return batch_.rows().size(); }
  std::span<const int32_t> result(size_t row) const override { return batch_.rows()[row].shown; }

 private:
  bool goes_on(size_t row) const {
    return batch_.rows()[row].needs_logits &&
           std::ranges::count(batch_.model().config().eos_token_ids, drawn_[row]) == 0;
  }

  bool all_end() const {
    return std::ranges::none_of(std::views::iota(size_t{0}, drawn_.size()),
                                [this](size_t row) { return goes_on(row); });
  }

  // All of a pick that can fail, which then takes back its random numbers and its guides' steps.
  void draw(const SearchOptions& options) {
    std::vector<Guide>& guides = sampler_.guides;
    const std::mt19937 random = sampler_.sampler.random();
    std::vector<size_t> steps(guides.size());
    for (size_t row = 0; row < guides.size(); ++row) steps[row] = guides[row].accepted().size();
    drawn_.assign(batch_.rows().size(), batch_.model().config().pad_token_id);
    try {
      sampler_.sample(batch_, options, drawn_);
      if (skips_ahead_ && goes_on(0)) forced_ = guides[0].forced_tokens();
    } catch (...) {
      sampler_.sampler.follow(random);
      for (size_t row = 0; row < guides.size(); ++row) guides[row].rewind_to(steps[row]);
      throw;
    }
  }

  Batch& batch_;
  RowSampler sampler_;
  std::vector<int32_t> drawn_;  // of each row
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

  // A search takes one append, so each beam is its prompt.
  void restart() override {
    const size_t each = results_.size() / searches_.size();
    for (size_t i = 0; i < results_.size(); ++i)
      results_[i] = batch_.rows()[i / each * width_].shown;
  }

  // Only a prompt's first beam runs, and the others are the same text.
  void scored() override {
    for (size_t row = 0; !started_ && row < batch_.rows().size(); ++row) {
      if (row % width_ == 0) continue;
      std::ranges::copy(batch_.logits(row - row % width_), batch_.logits(row).begin());
    }
  }

  void pick(const SearchOptions& options, std::span<int32_t> next) override {
    // On copies, so that a failure changes nothing.
    std::vector<BeamSearch> searches = searches_;
    std::vector<Row> rows;
    rows.reserve(next.size());
    for (size_t prompt = 0; prompt < searches.size(); ++prompt) {
      BeamSearch& search = searches[prompt];
      const size_t first = prompt * width_;
      for (size_t beam = 0; beam < width_; ++beam) {
        if (!search.is_open(beam)) continue;
        const size_t row = first + beam;
        search.propose(beam, penalise(batch_.logits(row), batch_.rows()[row].shown,
                                      batch_.model().config().eos_token_ids, options, buffer_));
      }
      for (const auto& extension : search.advance(beams_of(prompt, batch_.rows()))) {
        rows.emplace_back(batch_.rows()[first + extension.parent]).push(extension.token);
      }
    }
    rank(searches, rows);
    std::ranges::transform(rows, next.begin(), [](const Row& row) { return row.shown.back(); });
    batch_.replace_rows(std::move(rows));
    searches_ = std::move(searches);
    started_ = true;
    mark_open_beams();
  }

  bool ended() const override { return std::ranges::all_of(searches_, &BeamSearch::done); }

  SavedPicks save() const override {
    SavedPicks saved;
    saved.beams_started = started_;
    for (const BeamSearch& search : searches_) saved.searches.push_back(search.save());
    return saved;
  }

  void resume(const SavedPicks& saved) override {
    expect_intact(saved.searches.size() == searches_.size(), "beams");
    for (size_t prompt = 0; prompt < searches_.size(); ++prompt) {
      searches_[prompt].resume(saved.searches[prompt], batch_.length());
    }
    started_ = saved.beams_started;
    mark_open_beams();
    rank(searches_, batch_.rows());
  }

  size_t result_count() const override { return results_.size(); }
  std::span<const int32_t> result(size_t index) const override { return results_[index]; }

 private:
  std::vector<std::span<const int32_t>> beams_of(size_t prompt, std::span<const Row> rows) const {
    std::vector<std::span<const int32_t>> beams;
    for (const Row& row : rows.subspan(prompt * width_, width_)) {
      beams.emplace_back(row.shown);
    }
    return beams;
  }

  void mark_open_beams() {
    for (size_t row = 0; row < batch_.rows().size(); ++row) {
      batch_.rows()[row].needs_logits = searches_[row / width_].is_open(row % width_);
    }
  }

  // Sets all the results, or none.
  void rank(std::span<const BeamSearch> searches, std::span<const Row> rows) {
    const auto each = static_cast<ptrdiff_t>(results_.size() / searches.size());
    std::vector<std::span<const int32_t>> texts;
    for (size_t prompt = 0; prompt < searches.size(); ++prompt) {
      const auto ranked = searches[prompt].ranked(beams_of(prompt, rows));
      texts.insert(texts.end(), ranked.begin(), ranked.begin() + each);
    }
    for (size_t i = 0; i < texts.size(); ++i) results_[i].assign(texts[i].begin(), texts[i].end());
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
