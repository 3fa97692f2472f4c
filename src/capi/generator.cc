#include <algorithm>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "base/log.h"
#include "capi/boundary.h"
#include "capi/handles.h"
#include "tokenmill_c.h"

using namespace tokenmill;
using namespace tokenmill::capi;

OgaResult* OgaCreateGenerator(const OgaModel* model, const OgaGeneratorParams* params,
                              OgaGenerator** out) {
  return guarded({REQUIRED(model), REQUIRED(params), REQUIRED(out)},
                 [&] { *out = new OgaGenerator{Generator(model->model, params->params)}; });
}

OgaResult* TokenmillResumeGenerator(const OgaModel* model, const OgaGeneratorParams* params,
                                    const OgaAdapters* adapters, const char* path,
                                    OgaGenerator** out) {
  return guarded({REQUIRED(model), REQUIRED(params), REQUIRED(path), REQUIRED(out)}, [&] {
    const auto set = adapters != nullptr ? adapters->adapters : nullptr;
    *out = new OgaGenerator{Generator(model->model, params->params, set, path)};
  });
}

OgaResult* TokenmillGeneratorSave(const OgaGenerator* generator, const char* path) {
  return guarded({REQUIRED(generator), REQUIRED(path)}, [&] { generator->generator.save(path); });
}

void OgaDestroyGenerator(OgaGenerator* generator) { destroy(generator); }

OgaResult* OgaGenerator_AppendTokens(OgaGenerator* generator, const int32_t* tokens, size_t count) {
  return guarded({REQUIRED(generator), REQUIRED_ARRAY(tokens, count)},
                 [&] { generator->generator.append_tokens({tokens, count}); });
}

OgaResult* OgaGenerator_AppendTokenSequences(OgaGenerator* generator,
                                             const OgaSequences* sequences) {
  return guarded({REQUIRED(generator), REQUIRED(sequences)}, [&] {
    const std::vector<std::span<const int32_t>> rows(sequences->rows.begin(),
                                                     sequences->rows.end());
    generator->generator.append_rows(rows);
  });
}

OgaResult* OgaGenerator_SetInputs(OgaGenerator* generator, const OgaNamedTensors* tensors) {
  return guarded({REQUIRED(generator), REQUIRED(tensors)},
                 [&] { generator->generator.set_inputs(tensors->tensors); });
}

OgaResult* OgaGenerator_GenerateNextToken(OgaGenerator* generator) {
  return guarded({REQUIRED(generator)}, [&] { generator->generator.generate_next_token(); });
}

OgaResult* OgaGenerator_ComputeLogits(OgaGenerator* generator) {
  return guarded({REQUIRED(generator)}, [&] { generator->generator.make_logits_pending(); });
}

bool OgaGenerator_IsDone(const OgaGenerator* generator) {
  // There is no result to report termination with, so the caller is left to take a step that fails.
  return generator != nullptr && !generator->generator.is_terminated() &&
         generator->generator.is_done();
}

OgaResult* OgaGenerator_GetNextTokens(const OgaGenerator* generator, const int32_t** out,
                                      size_t* out_count) {
  return guarded({REQUIRED(generator), REQUIRED(out), REQUIRED(out_count)}, [&] {
    const std::span<const int32_t> tokens = generator->generator.next_tokens();
    *out = tokens.data();
    *out_count = tokens.size();
  });
}

size_t OgaGenerator_TokenCount(const OgaGenerator* generator) {
  return generator == nullptr ? 0 : generator->generator.token_count();
}

size_t OgaGenerator_GetSequenceCount(const OgaGenerator* generator, size_t index) {
  return generator == nullptr ? 0 : generator->generator.sequence(index).size();
}

const int32_t* OgaGenerator_GetSequenceData(const OgaGenerator* generator, size_t index) {
  return generator == nullptr ? nullptr : generator->generator.sequence(index).data();
}

OgaResult* OgaGenerator_RewindTo(OgaGenerator* generator, size_t count) {
  return guarded({REQUIRED(generator)}, [&] { generator->generator.rewind_to(count); });
}

OgaResult* OgaGenerator_GetLogits(OgaGenerator* generator, OgaTensor** out) {
  return guarded({REQUIRED(generator), REQUIRED(out)}, [&] {
    const std::span<const float> logits = generator->generator.logits();
    const int64_t vocab_size = generator->generator.model().config().vocab_size;
    Tensor copy(ElementType::kFloat32, {std::ssize(logits) / vocab_size, 1, vocab_size});
    std::ranges::copy(logits, copy.floats().begin());
    *out = new OgaTensor{std::make_shared<Tensor>(std::move(copy))};
  });
}

OgaResult* OgaGenerator_SetLogits(OgaGenerator* generator, OgaTensor* logits) {
  return guarded({REQUIRED(generator), REQUIRED(logits)},
                 [&] { generator->generator.set_logits(logits->tensor->floats()); });
}

OgaResult* OgaGenerator_SetRuntimeOption(OgaGenerator* generator, const char* key,
                                         const char* value) {
  // Not held up by a fork: terminate_session may come from a signal handler.
  return attempt({REQUIRED(generator), REQUIRED(key), REQUIRED(value)},
                 [&] { generator->generator.set_runtime_option(key, value); });
}

bool OgaGenerator_IsSessionTerminated(const OgaGenerator* generator) {
  return generator != nullptr && generator->generator.is_terminated();
}

OgaResult* OgaGenerator_GetInput(const OgaGenerator* generator, const char* name, OgaTensor** out) {
  return guarded({REQUIRED(generator), REQUIRED(name), REQUIRED(out)}, [&] {
    *out = new OgaTensor{std::make_shared<Tensor>(generator->generator.input(name))};
  });
}

OgaResult* OgaGenerator_GetOutput(const OgaGenerator* generator, const char* name,
                                  OgaTensor** out) {
  return guarded({REQUIRED(generator), REQUIRED(name), REQUIRED(out)}, [&] {
    *out = new OgaTensor{std::make_shared<Tensor>(generator->generator.output(name))};
  });
}

OgaResult* OgaGenerator_SetModelInput(OgaGenerator* generator, const char* name,
                                      OgaTensor* tensor) {
  return guarded({REQUIRED(generator), REQUIRED(name), REQUIRED(tensor)},
                 [&] { generator->generator.set_model_input(name, tensor->tensor); });
}

// A rewind needs no snapshot here: recurrent state is replayed from the tokens.
OgaResult* OgaGenerator_SnapshotState(OgaGenerator* generator) {
  return guarded({REQUIRED(generator)}, [] {});
}

OgaResult* OgaGenerator_SetHiddenStates(OgaGenerator* generator, OgaTensor* states) {
  return guarded({REQUIRED(generator), REQUIRED(states)}, [] {
    log::warning("the model has no multi-token prediction head, so hidden states are ignored");
  });
}

OgaResult* OgaGenerate(const OgaModel* model, const OgaGeneratorParams* params,
                       OgaSequences** out) {
  return guarded({REQUIRED(model), REQUIRED(params), REQUIRED(out)},
                 [&] { *out = new OgaSequences{generate(model->model, params->params)}; });
}
