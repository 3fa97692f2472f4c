// What Tokenmill adds to GenAI's C API. The conventions of ort_genai_c.h hold here too.
#pragma once

#include "ort_genai_c.h"

#ifdef __cplusplus
extern "C" {
#endif

// The library's version, such as "0.1.0". The string is static.
OGA_EXPORT const char* OGA_API_CALL TokenmillVersion(void);

// Describes the model that `config` would load, as an owned JSON object, without loading its
// weights. A model that no backend takes is described too, with the reason.
OGA_EXPORT OgaResult* OGA_API_CALL TokenmillInspect(const OgaConfig* config, const char** json);

// Takes the share of a load that is done, from 0 to 1. Returning false cancels the load, which then
// fails. It must not call the library, or wait for a thread that does.
typedef bool(OGA_API_CALL* TokenmillProgressCallback)(double share, void* context);

// As OgaCreateModelFromConfig. It calls `callback` on the calling thread with a growing share,
// which is 0 first and 1 last. A model that runs on ONNX Runtime has nothing between those.
OGA_EXPORT OgaResult* OGA_API_CALL TokenmillCreateModelWithProgress(
    const OgaConfig* config, TokenmillProgressCallback callback, void* context, OgaModel** out);

// The Hugging Face cache in which hub names are looked up, as an owned path. It may not exist yet.
OGA_EXPORT OgaResult* OGA_API_CALL TokenmillGetHubCacheFolder(const char** path);

// As OgaRegisterExecutionProviderLibrary and its opposite, which cannot report a failure.
OGA_EXPORT OgaResult* OGA_API_CALL TokenmillRegisterProviderLibrary(const char* name,
                                                                    const char* path);
OGA_EXPORT OgaResult* OGA_API_CALL TokenmillUnregisterProviderLibrary(const char* name);

// ---- Chat: a conversation, with its history and the model's cache of it ----
//
// Send a message, then call TokenmillChatNext until it gives null. docs/chat.md has the details.
//
// The history always holds what the caller has been handed. So a reply that is cancelled, or is
// abandoned for a Send or a Set call, stays as far as it was read. If none of it was read, its
// message is taken back too.
//
// Options are a JSON object, or null for none. An unknown key is an error, and a null value means
// the default.
//
//   system              text     The system prompt. It is not part of the history.
//   max_new_tokens      integer  The most tokens in a reply, from 1 up. Default: no limit.
//   max_context_tokens  integer  The most in prompt and reply together. Default: the model's.
//   drop_turns          boolean  Whether old turns make room when the context fills. Default: true.
//   stop                text or  Up to 16 strings, of 16 KiB in all. The reply ends before the
//                       array    first of them in its text. Reasoning and calls may hold them.
//   temperature         number   From 0 up, and 0 is greedy. With none of these four the model's
//   top_k               integer  config decides; any of them asks for sampling. A top_k of 0 and a
//   top_p               number   top_p of 1 are off.
//   seed                integer  From 0 up. Each reply starts from it.
//   repetition_penalty  number   Above 0, and 1 is off. Default: the model's.
//   frequency_penalty   number   From -2 to 2. Taken from a token's logit for each time that the
//   presence_penalty    number   reply has it, and once if the reply has it at all.
//   logit_bias          object   From -100 to 100, added to the logits of ids: {"1734": -100}
//   logprobs            integer  0 to 20 alternatives for each token: TokenmillPieceGetLogprobs.
//   json_schema         object   What the reply's text must match, after any reasoning. Give at
//   regex               text     most one of the three. A schema may also be given as text.
//   lark_grammar        text     docs/guidance.md has the dialects.
//   tools               array    What the model may call, as in OpenAI's API: [{"type": "function",
//                                "function": {"name": ..., "description": ..., "parameters": ...}}]
//   tool_choice         text or  "auto", the default; "none"; "required"; or one tool, as {"type":
//                       object   "function", "function": {"name": ...}}. The last two make the
//                                reply all calls, with arguments that match the "parameters".
//                                With "auto" they match for a function that has "strict": true.
//   parallel_tool_calls boolean  With false, the reply ends after its first call. Default: true.
//   cache_salt          text     Only replies with the same salt share cached prompts.
//   template            text     A Jinja chat template, in place of the model's.
//   template_variables  object   For the template, such as {"enable_thinking": false}.
//   raw                 boolean  Continue the history's text as it is, with the tokenizer's special
//                                tokens and no template. The reply is all text.

typedef struct TokenmillChat TokenmillChat;
typedef struct TokenmillPiece TokenmillPiece;

// Later versions may add values to these two.
typedef enum TokenmillPieceKind {
  TokenmillPieceKind_text,
  TokenmillPieceKind_reasoning,
  TokenmillPieceKind_tool_call,  // always a whole call, and only if there are tools
} TokenmillPieceKind;

typedef enum TokenmillStopReason {
  TokenmillStopReason_none,            // no reply yet, or it is under way, or it failed
  TokenmillStopReason_end,             // the model ended its reply
  TokenmillStopReason_tool_calls,      // it did so after calling tools, and awaits their results
  TokenmillStopReason_max_new_tokens,  // the option of that name
  TokenmillStopReason_context_full,    // with no older turn left to drop, or without drop_turns
  TokenmillStopReason_cancelled,
  TokenmillStopReason_stop_string,  // one of the option "stop"
} TokenmillStopReason;

// Any number of chats may share a model, each on its own thread.
OGA_EXPORT OgaResult* OGA_API_CALL TokenmillCreateChat(const OgaModel* model, const char* options,
                                                       TokenmillChat** out);
OGA_EXPORT void OGA_API_CALL TokenmillDestroyChat(TokenmillChat* chat);

// Adds a message from the user and begins the reply. With a null `text`, the reply is to the
// history as it stands, such as after tool results. `options` replace the chat's, key by key, for
// this reply alone. It compiles any grammar, and the model runs only in TokenmillChatNext.
//
// When the context fills, now or during the reply, the oldest whole turns leave the history. It is
// an error if the system prompt and the latest turn leave no room for a reply, or without
// drop_turns if the whole prompt leaves none. That message starts with `the prompt has `, and one
// about an option holds `option "NAME"`. What is wrong with the input fails here, never in Next.
OGA_EXPORT OgaResult* OGA_API_CALL TokenmillChatSend(TokenmillChat* chat, const char* text,
                                                     const char* options);

// The same, with images before the text. Either may be null. The chat copies what it needs, and
// encodes each image once, in TokenmillChatNext. Images are an error for a model that takes none.
OGA_EXPORT OgaResult* OGA_API_CALL TokenmillChatSendWithImages(TokenmillChat* chat,
                                                               const char* text,
                                                               const OgaImages* images,
                                                               const char* options);

// Runs the model until the reply has another piece. Gives null once the reply has stopped, or if
// there is none. The piece is lent until this is next called, or the chat is destroyed.
// An error ends the reply, and puts the history back as it was before the Send.
OGA_EXPORT OgaResult* OGA_API_CALL TokenmillChatNext(TokenmillChat* chat,
                                                     const TokenmillPiece** piece);

// Stops the reply under way, even in the middle of a long prompt: TokenmillChatNext soon gives
// null, and no error. It does nothing to a reply that has stopped, or to a later one. Safe from any
// thread and from a signal handler, until the chat is destroyed.
OGA_EXPORT void OGA_API_CALL TokenmillChatCancel(TokenmillChat* chat);

// Of the latest reply.
OGA_EXPORT TokenmillStopReason OGA_API_CALL TokenmillChatGetStopReason(const TokenmillChat* chat);

// A figure of the latest reply so far, or 0 before the first. An unknown name is an error.
//
//   prompt_tokens       The whole prompt: system prompt, tools, history and message.
//   cached_tokens       Those of them that the model did not have to run again.
//   generated_tokens    The reply, reasoning and calls too, but not the token that ends it.
//   reasoning_tokens    Those of them that are reasoning, with its markers.
//   dropped_messages    How many left the history to make room.
//   prompt_seconds      The time that encoding images and running the prompt took, once done.
//   generation_seconds  The time spent generating after that.
OGA_EXPORT OgaResult* OGA_API_CALL TokenmillChatGetUsage(const TokenmillChat* chat,
                                                         const char* name, double* value);

// Adds the result of a call in the latest reply to the history. Add one for each call, during the
// reply or after it, then Send a null text. Fails if no such call awaits a result.
OGA_EXPORT OgaResult* OGA_API_CALL TokenmillChatAddToolResult(TokenmillChat* chat,
                                                              const char* call_id,
                                                              const char* result);

// The history is a JSON array of messages, as chat templates take them. Get gives an owned string.
//
//   {"role": "user", "content": "..."}
//   {"role": "user", "content": [{"type": "image", "id": "..."}, {"type": "text", "text": "..."}]}
//   {"role": "assistant", "content": "...", "reasoning_content": "...", "tool_calls":
//       [{"id": "...", "type": "function", "function": {"name": "...", "arguments": {...}}}]}
//   {"role": "tool", "tool_call_id": "...", "name": "...", "content": "..."}
//
// Setting "[]" clears it. A "system" message at its start is never dropped, and takes the place of
// the option. The cache is kept for as much as the next prompt shares with the last.
OGA_EXPORT OgaResult* OGA_API_CALL TokenmillChatGetHistory(const TokenmillChat* chat,
                                                           const char** json);
OGA_EXPORT OgaResult* OGA_API_CALL TokenmillChatSetHistory(TokenmillChat* chat, const char* json);

// An image's id is a digest of its pixels, and stands for one in the history being replaced or in
// `images`, which may be null. A part {"type": "image"} with no id takes the next of `images`.
OGA_EXPORT OgaResult* OGA_API_CALL TokenmillChatSetHistoryWithImages(TokenmillChat* chat,
                                                                     const char* json,
                                                                     const OgaImages* images);

// As OgaSetActiveAdapter, for the replies that follow. After a change, the prompt runs anew.
OGA_EXPORT OgaResult* OGA_API_CALL TokenmillChatSetActiveAdapter(TokenmillChat* chat,
                                                                 OgaAdapters* adapters,
                                                                 const char* name);

// A piece's strings are lent for as long as it is.
OGA_EXPORT TokenmillPieceKind OGA_API_CALL TokenmillPieceGetKind(const TokenmillPiece* piece);
// Whole characters, and never empty. For a tool call, its arguments as a JSON object.
OGA_EXPORT const char* OGA_API_CALL TokenmillPieceGetText(const TokenmillPiece* piece);
// Both are empty unless the piece is a tool call.
OGA_EXPORT const char* OGA_API_CALL TokenmillPieceGetToolName(const TokenmillPiece* piece);
OGA_EXPORT const char* OGA_API_CALL TokenmillPieceGetToolCallId(const TokenmillPiece* piece);
// Empty without the option "logprobs". With it, a JSON array of the tokens since the piece before,
// which may be none. The figures are the model's own, which no option changes.
//
//   {"id": 19556, "token": "Hello", "bytes": [72, 101, 108, 108, 111], "logprob": -0.25,
//    "top_logprobs": [{"id": ..., "token": ..., "bytes": ..., "logprob": ...}]}
OGA_EXPORT const char* OGA_API_CALL TokenmillPieceGetLogprobs(const TokenmillPiece* piece);

// ---- Saving: a chat or a generator in a file, to go on with in any process ----
//
// A save replaces the file whole or not at all. Resuming needs the same model, and runs none of the
// text again unless the release, the backend or a setting differs. `adapters` holds those that were
// active, under the same names, and may be null. docs/saving.md has the details.

// With its options, history and images. A reply under way is saved as far as it has been read.
OGA_EXPORT OgaResult* OGA_API_CALL TokenmillChatSave(const TokenmillChat* chat, const char* path);
// `options` replace the saved ones, key by key.
OGA_EXPORT OgaResult* OGA_API_CALL TokenmillResumeChat(const OgaModel* model, const char* options,
                                                       const OgaAdapters* adapters,
                                                       const char* path, TokenmillChat** out);

OGA_EXPORT OgaResult* OGA_API_CALL TokenmillGeneratorSave(const OgaGenerator* generator,
                                                          const char* path);
// The file does not hold the params. Their batch_size and num_beams must be as they were.
OGA_EXPORT OgaResult* OGA_API_CALL TokenmillResumeGenerator(const OgaModel* model,
                                                            const OgaGeneratorParams* params,
                                                            const OgaAdapters* adapters,
                                                            const char* path, OgaGenerator** out);

// ---- Transcription: speech of any length, to timed text ----
//
// Begin one, then call TokenmillTranscriptionNext until it gives null. docs/speech.md has the
// details. Options are as for a chat: a JSON object, or null for none.
//
//   language   text     What is spoken, as a code such as "en". Default: that of the first speech.
//   translate  boolean  Write English, whatever is spoken.
//   prompt     text     Read as if it had just been said, to suggest spellings and style.
//   beams      integer  From 1, which is greedy and the default, to 32.

typedef struct TokenmillTranscriber TokenmillTranscriber;
typedef struct TokenmillTranscription TokenmillTranscription;
typedef struct TokenmillSegment TokenmillSegment;

// Fails unless the model is Whisper. Any threads may use a transcriber at once.
OGA_EXPORT OgaResult* OGA_API_CALL TokenmillCreateTranscriber(const OgaModel* model,
                                                              TokenmillTranscriber** out);
OGA_EXPORT void OGA_API_CALL TokenmillDestroyTranscriber(TokenmillTranscriber* transcriber);

// Begins on a WAV, FLAC, MP3 or Ogg file. It checks the header and the options, and no more.
OGA_EXPORT OgaResult* OGA_API_CALL TokenmillTranscribeFile(const TokenmillTranscriber* transcriber,
                                                           const char* path, const char* options,
                                                           TokenmillTranscription** out);
// The same for such a file's bytes, which it copies.
OGA_EXPORT OgaResult* OGA_API_CALL TokenmillTranscribeBytes(const TokenmillTranscriber* transcriber,
                                                            const void* bytes, size_t size,
                                                            const char* options,
                                                            TokenmillTranscription** out);
OGA_EXPORT void OGA_API_CALL TokenmillDestroyTranscription(TokenmillTranscription* transcription);

// Runs the model until there is another segment, which is lent until this is next called or the
// transcription is destroyed. Gives null at the end. An error, such as for a file that turns out to
// be cut off, ends the transcription.
OGA_EXPORT OgaResult* OGA_API_CALL TokenmillTranscriptionNext(TokenmillTranscription* transcription,
                                                              const TokenmillSegment** segment);

// These four are safe from any thread, also during TokenmillTranscriptionNext, and from a signal
// handler. After the first, that call soon gives null, and no error.
OGA_EXPORT void OGA_API_CALL TokenmillTranscriptionCancel(TokenmillTranscription* transcription);
// The code of the spoken language, or "" until it is known. Lent for the transcription's life.
OGA_EXPORT const char* OGA_API_CALL
TokenmillTranscriptionGetLanguage(const TokenmillTranscription* transcription);
// The seconds of audio that are done.
OGA_EXPORT double OGA_API_CALL
TokenmillTranscriptionGetPosition(const TokenmillTranscription* transcription);
// The seconds in all, exact at the end. Until then they are the header's, or 0 if it has none.
OGA_EXPORT double OGA_API_CALL
TokenmillTranscriptionGetDuration(const TokenmillTranscription* transcription);

// In seconds from the start of the audio. Segments come in order, and do not overlap.
OGA_EXPORT double OGA_API_CALL TokenmillSegmentGetStart(const TokenmillSegment* segment);
OGA_EXPORT double OGA_API_CALL TokenmillSegmentGetEnd(const TokenmillSegment* segment);
// Never blank. It keeps its leading space, so that the segments join into the whole text.
OGA_EXPORT const char* OGA_API_CALL TokenmillSegmentGetText(const TokenmillSegment* segment);

#ifdef __cplusplus
}
#endif
