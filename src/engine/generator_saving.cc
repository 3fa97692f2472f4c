// The part of the generator that goes to a file, and comes back from one.

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "engine/generator.h"
#include "engine/resumer.h"
#include "engine/saver.h"
#include "engine/scheduler.h"

namespace tokenmill {
namespace {

SavedRow save_row(const Row& row, Saver& saver) {
  const size_t real_tokens = row.shown.size() - (row.padding_end - row.padding_begin);
  return {saver.save(row.context), row.context.tokens().size() - real_tokens, row.padding_begin,
          row.padding_end, row.needs_logits};
}

// The row's memory does not move, as long as it has at most `capacity` tokens.
void resume_row(const SavedRow& saved, Row& row, Resumer& resumer, const Config& config,
                size_t capacity) {
  resumer.resume(saved.context, row.context);
  const std::span context = row.context.tokens();
  expect_intact(saved.hidden_tokens == 0 || saved.hidden_tokens < context.size(), "tokens");
  const std::span real = context.subspan(saved.hidden_tokens);
  expect_intact(saved.padding_begin <= std::min(saved.padding_end, real.size()) &&
                    (saved.padding_begin > 0 || saved.padding_end == 0),
                "pads");
  const size_t pads = saved.padding_end - saved.padding_begin;
  if (real.size() + pads > capacity) {
    fail("its {} tokens do not fit max_length, {}", real.size() + pads, capacity);
  }
  // A row that has ended is followed by pads, which need not be in the vocabulary.
  if (saved.needs_logits) check_token_ids(context, row.context.embedded(), config.vocab_size);
  row.shown.assign(real.begin(), real.end());
  row.shown.insert(row.shown.begin() + static_cast<ptrdiff_t>(saved.padding_begin), pads,
                   config.pad_token_id);
  row.padding_begin = saved.padding_begin;
  row.padding_end = saved.padding_end;
  row.needs_logits = saved.needs_logits;
}

}  // namespace

SavedGenerator Generator::save(Saver& saver) const {
  SavedGenerator saved;
  saved.beams = batch_.rows().size() / batch_.prompts();
  for (const Row& row : batch_.rows()) saved.rows.push_back(save_row(row, saver));
  const LatestRun run = batch_.latest_run();
  if (run.end <= token_count()) {
    saved.run_first = run.first;
    saved.run_end = run.end;
  }
  saved.picks = picker_->save();
  saved.next_tokens = next_tokens_;
  if (logits_pending_)
    saved.logits.assign(batch_.held_logits().begin(), batch_.held_logits().end());
  if (removed_) saved.removed = saver.save(*removed_);
  for (const auto& memory : memories_) saved.clips.push_back(saver.save(*memory));
  return saved;
}

void Generator::save(const std::filesystem::path& path) const {
  Saver saver(model(), adapters());
  saver.write(path, save(saver));
}

void Generator::resume_rows(Resumer& resumer) {
  const SavedGenerator& saved = resumer.state().generator;
  const std::span rows = batch_.rows();
  const size_t beams = rows.size() / batch_.prompts();
  if (saved.rows.size() != rows.size() || saved.beams != beams) {
    fail("it has a batch_size of {} and num_beams of {}, and the params have {} and {}",
         saved.rows.size() / std::max<size_t>(saved.beams, 1), saved.beams, batch_.prompts(),
         beams);
  }
  const size_t hidden = std::ranges::max(saved.rows, {}, &SavedRow::hidden_tokens).hidden_tokens;
  const size_t positions = model().scheduler().limits().max_positions;
  expect_intact(hidden < positions, "tokens");
  capacity_ = std::min(capacity_, positions - hidden);
  for (size_t index = 0; index < rows.size(); ++index) {
    resume_row(saved.rows[index], rows[index], resumer, model().config(), capacity_);
    expect_intact(rows[index].shown.size() == token_count(), "rows");
    expect_intact(batch_.prompts() > 1 || rows[index].padding_end == 0, "pads");
  }
}

void Generator::resume(Resumer& resumer) {
  const SavedGenerator& saved = resumer.state().generator;
  resume_rows(resumer);
  expect_intact(saved.next_tokens.size() == next_tokens_.size(), "tokens");
  next_tokens_ = saved.next_tokens;
  expect_intact(
      saved.run_first < std::max<size_t>(saved.run_end, 1) && saved.run_end <= token_count(),
      "tokens");
  batch_.set_latest_run(saved.run_first, saved.run_end);
  picker_->resume(saved.picks);
  if (!saved.logits.empty()) set_logits(saved.logits);
  if (saved.removed) {
    expect_intact(saved.removed->tokens.size() == 1, "tokens");
    removed_ = resumer.resume(*saved.removed);
  }
  for (const size_t clip : saved.clips) memories_.push_back(resumer.memory(clip));
  if (const auto& changes = saved.rows[0].context.adapter_changes; !changes.empty()) {
    active_adapters_ = resumer.resume(changes.back());
    adapters_ = resumer.adapters();
  }
}

Generator::Generator(const std::shared_ptr<const Model>& model,
                     std::shared_ptr<const GeneratorParams> params,
                     std::shared_ptr<const Adapters> adapters, const std::filesystem::path& path)
    : Generator(model, std::move(params), WithoutPrompt()) {
  if (!params_->prompt.empty()) waiting_media_.clear();  // they went with the prompt
  Resumer::open(path, *model, std::move(adapters), [&](Resumer& resumer) {
    if (resumer.state().chat) fail("it holds a chat, and not a generator");
    resume(resumer);
  });
}

}  // namespace tokenmill
