#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "capi/boundary.h"
#include "capi/handles.h"

using namespace tokenmill;
using namespace tokenmill::capi;

OgaResult* OgaCreateTokenizer(const OgaModel* model, OgaTokenizer** out) {
  return guarded({REQUIRED(model), REQUIRED(out)}, [&] {
    *out = new OgaTokenizer{std::make_shared<ModelTokenizer>(model->model->config())};
  });
}

OgaResult* OgaCreateTokenizerFromConfig(const OgaConfig* config, OgaTokenizer** out) {
  return guarded({REQUIRED(config), REQUIRED(out)}, [&] {
    *out = new OgaTokenizer{std::make_shared<ModelTokenizer>(config->config)};
  });
}

OgaResult* OgaCreateTokenizerFromPath(const char* path, OgaTokenizer** out) {
  return guarded({REQUIRED(path), REQUIRED(out)}, [&] {
    *out = new OgaTokenizer{std::make_shared<ModelTokenizer>(load_tokenizer_config(path))};
  });
}

void OgaDestroyTokenizer(OgaTokenizer* tokenizer) { destroy(tokenizer); }

OgaResult* OgaUpdateTokenizerOptions(OgaTokenizer* tokenizer, const char* const* keys,
                                     const char* const* values, size_t count) {
  return guarded(
      {REQUIRED(tokenizer), REQUIRED_ARRAY(keys, count), REQUIRED_ARRAY(values, count)}, [&] {
        const std::vector<std::string_view> names = string_list(keys, count, "keys");
        const std::vector<std::string_view> settings = string_list(values, count, "values");
        std::vector<ModelTokenizer::Option> changes(count);
        for (size_t i = 0; i < count; ++i) changes[i] = {names[i], settings[i]};
        tokenizer->tokenizer->update_options(changes);
      });
}

OgaResult* OgaTokenizerEncode(const OgaTokenizer* tokenizer, const char* text,
                              OgaSequences* sequences) {
  return guarded({REQUIRED(tokenizer), REQUIRED(text), REQUIRED(sequences)},
                 [&] { sequences->rows.push_back(tokenizer->tokenizer->encode(text)); });
}

OgaResult* OgaTokenizerEncodeBatch(const OgaTokenizer* tokenizer, const char** texts, size_t count,
                                   OgaTensor** out) {
  return guarded({REQUIRED(tokenizer), REQUIRED_ARRAY(texts, count), REQUIRED(out)}, [&] {
    Tensor batch = tokenizer->tokenizer->encode_batch(string_list(texts, count, "texts"));
    *out = new OgaTensor{std::make_shared<Tensor>(std::move(batch))};
  });
}

OgaResult* OgaTokenizerDecode(const OgaTokenizer* tokenizer, const int32_t* tokens, size_t count,
                              const char** out) {
  return guarded({REQUIRED(tokenizer), REQUIRED_ARRAY(tokens, count), REQUIRED(out)},
                 [&] { *out = owned_string(tokenizer->tokenizer->decode({tokens, count})); });
}

OgaResult* OgaTokenizerDecodeBatch(const OgaTokenizer* tokenizer, const OgaTensor* tokens,
                                   OgaStringArray** out) {
  return guarded({REQUIRED(tokenizer), REQUIRED(tokens), REQUIRED(out)}, [&] {
    const std::vector<std::string> texts = tokenizer->tokenizer->decode_batch(*tokens->tensor);
    *out = new OgaStringArray{{texts.begin(), texts.end()}};
  });
}

OgaResult* OgaTokenizerApplyChatTemplate(const OgaTokenizer* tokenizer, const char* chat_template,
                                         const char* messages, const char* tools,
                                         bool add_generation_prompt, const char** out) {
  return guarded({REQUIRED(tokenizer), REQUIRED(messages), REQUIRED(out)}, [&] {
    *out = owned_string(tokenizer->tokenizer->apply_chat_template({
        .template_text = or_empty(chat_template),
        .messages_json = messages,
        .tools_json = or_empty(tools),
        .variables_json = {},
        .add_generation_prompt = add_generation_prompt,
    }));
  });
}

OgaResult* OgaTokenizerToTokenId(const OgaTokenizer* tokenizer, const char* token, int32_t* out) {
  return guarded({REQUIRED(tokenizer), REQUIRED(token), REQUIRED(out)},
                 [&] { *out = tokenizer->tokenizer->token_id(token); });
}

OgaResult* OgaTokenizerGetBosTokenId(const OgaTokenizer* tokenizer, int32_t* out) {
  return guarded({REQUIRED(tokenizer), REQUIRED(out)},
                 [&] { *out = tokenizer->tokenizer->config().bos_token_id; });
}

OgaResult* OgaTokenizerGetPadTokenId(const OgaTokenizer* tokenizer, int32_t* out) {
  return guarded({REQUIRED(tokenizer), REQUIRED(out)},
                 [&] { *out = tokenizer->tokenizer->config().pad_token_id; });
}

OgaResult* OgaTokenizerGetEosTokenIds(const OgaTokenizer* tokenizer, const int32_t** out,
                                      size_t* out_count) {
  return guarded({REQUIRED(tokenizer), REQUIRED(out), REQUIRED(out_count)}, [&] {
    const std::vector<int32_t>& ids = tokenizer->tokenizer->config().eos_token_ids;
    *out = ids.data();
    *out_count = ids.size();
  });
}

OgaResult* OgaTokenizerGetBotTokenId(const OgaTokenizer* tokenizer, int32_t* out) {
  return guarded({REQUIRED(tokenizer), REQUIRED(out)},
                 [&] { *out = tokenizer->tokenizer->token_id(MarkerToken::kToolCallBegin); });
}

OgaResult* OgaTokenizerGetEotTokenId(const OgaTokenizer* tokenizer, int32_t* out) {
  return guarded({REQUIRED(tokenizer), REQUIRED(out)},
                 [&] { *out = tokenizer->tokenizer->token_id(MarkerToken::kToolCallEnd); });
}

OgaResult* OgaTokenizerGetBorTokenId(const OgaTokenizer* tokenizer, int32_t* out) {
  return guarded({REQUIRED(tokenizer), REQUIRED(out)},
                 [&] { *out = tokenizer->tokenizer->token_id(MarkerToken::kReasoningBegin); });
}

OgaResult* OgaTokenizerGetEorTokenId(const OgaTokenizer* tokenizer, int32_t* out) {
  return guarded({REQUIRED(tokenizer), REQUIRED(out)},
                 [&] { *out = tokenizer->tokenizer->token_id(MarkerToken::kReasoningEnd); });
}

OgaResult* OgaCreateTokenizerStream(const OgaTokenizer* tokenizer, OgaTokenizerStream** out) {
  return guarded({REQUIRED(tokenizer), REQUIRED(out)}, [&] {
    *out = new OgaTokenizerStream{ModelTokenizer::Stream(tokenizer->tokenizer)};
  });
}

void OgaDestroyTokenizerStream(OgaTokenizerStream* stream) { destroy(stream); }

OgaResult* OgaTokenizerStreamDecode(OgaTokenizerStream* stream, int32_t token, const char** out) {
  return guarded({REQUIRED(stream), REQUIRED(out)},
                 [&] { *out = stream->stream.decode(token).c_str(); });
}
