// Tokenmill's implementation of the C API of ONNX Runtime GenAI 0.18.
//
// - A function that returns OgaResult* gives null on success. Anything else is an error, which the
//   caller destroys; the call has then changed nothing.
// - Strings are UTF-8 and end in NUL. An "owned" one goes to OgaDestroyString.
// - A handle that a call gives out is the caller's to destroy. Handles keep what they need alive,
//   so any order of destruction works. Destroy functions take null.
// - Any other null pointer is an error, unless its comment allows it or it is an empty array.
//   Functions without a result answer 0, false or null instead.
// - Models and tokenizers may be shared between threads. Other objects are for one at a time.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OGA_EXPORT __attribute__((visibility("default")))
#define OGA_API_CALL

#ifdef __cplusplus
extern "C" {
#endif

typedef struct OgaResult OgaResult;
typedef struct OgaConfig OgaConfig;
typedef struct OgaRuntimeSettings OgaRuntimeSettings;
typedef struct OgaModel OgaModel;
typedef struct OgaGeneratorParams OgaGeneratorParams;
typedef struct OgaGenerator OgaGenerator;
typedef struct OgaTokenizer OgaTokenizer;
typedef struct OgaTokenizerStream OgaTokenizerStream;
typedef struct OgaSequences OgaSequences;
typedef struct OgaStringArray OgaStringArray;
typedef struct OgaTensor OgaTensor;
typedef struct OgaNamedTensors OgaNamedTensors;

typedef enum OgaElementType {
  OgaElementType_undefined,
  OgaElementType_float32,
  OgaElementType_uint8,
  OgaElementType_int8,
  OgaElementType_uint16,
  OgaElementType_int16,
  OgaElementType_int32,
  OgaElementType_int64,
  OgaElementType_string,  // no tensor can have this type
  OgaElementType_bool,
  OgaElementType_float16,
  OgaElementType_float64,
  OgaElementType_uint32,
  OgaElementType_uint64,
  OgaElementType_complex64,
  OgaElementType_complex128,
  OgaElementType_bfloat16,
} OgaElementType;

// ---- Results and the process ----

// The message lives as long as the result.
OGA_EXPORT const char* OGA_API_CALL OgaResultGetError(const OgaResult* result);
OGA_EXPORT void OGA_API_CALL OgaDestroyResult(OgaResult* result);
OGA_EXPORT void OGA_API_CALL OgaDestroyString(const char* text);

// Optional and repeatable: models and their memory go with their handles.
OGA_EXPORT void OGA_API_CALL OgaShutdown(void);

// The log is silent until "enabled" is set. "warning", "ansi_tags" and "value_stats" start on.
// These start off: "generate_next_token", "append_next_tokens", "hit_eos", "hit_max_length",
// "model_input_values", "model_output_shapes", "model_output_values", "model_logits", "ort_lib" and
// "graph_capture".
OGA_EXPORT OgaResult* OGA_API_CALL OgaSetLogBool(const char* name, bool value);
// The only name is "filename". A null or empty value means standard error.
OGA_EXPORT OgaResult* OGA_API_CALL OgaSetLogString(const char* name, const char* value);
// Sends the log to `callback` instead of a file, one line at a time. Null means standard error.
OGA_EXPORT OgaResult* OGA_API_CALL OgaSetLogCallback(void (*callback)(const char* text,
                                                                      size_t length));

// Does nothing: Tokenmill has no telemetry.
OGA_EXPORT void OGA_API_CALL OgaSetTelemetryEnabled(bool enabled);

// The card, for the whole process, of later "cuda" models that have no "device_id". At first it is
// 0. Both fail, naming the cause, if the card cannot be used.
OGA_EXPORT OgaResult* OGA_API_CALL OgaSetCurrentGpuDeviceId(int device_id);
OGA_EXPORT OgaResult* OGA_API_CALL OgaGetCurrentGpuDeviceId(int* out);

// Loads a provider's library into ONNX Runtime, so that a config can append its provider. One that
// a model uses stays registered. A failure is only logged: tokenmill_c.h has forms with a result.
OGA_EXPORT void OGA_API_CALL OgaRegisterExecutionProviderLibrary(const char* name,
                                                                 const char* path);
OGA_EXPORT void OGA_API_CALL OgaUnregisterExecutionProviderLibrary(const char* name);

// ---- Config ----

// `path` is a GenAI folder, a Hugging Face checkpoint, or the name of a model in the hub cache.
OGA_EXPORT OgaResult* OGA_API_CALL OgaCreateConfig(const char* path, OgaConfig** out);
OGA_EXPORT void OGA_API_CALL OgaDestroyConfig(OgaConfig* config);
// Merges JSON in the form of genai_config.json into the config.
OGA_EXPORT OgaResult* OGA_API_CALL OgaConfigOverlay(OgaConfig* config, const char* json);
// With no provider listed, a model runs on the CPU. With "cuda" it runs on a GPU or fails.
OGA_EXPORT OgaResult* OGA_API_CALL OgaConfigClearProviders(OgaConfig* config);
OGA_EXPORT OgaResult* OGA_API_CALL OgaConfigAppendProvider(OgaConfig* config, const char* provider);
// Also appends the provider.
OGA_EXPORT OgaResult* OGA_API_CALL OgaConfigSetProviderOption(OgaConfig* config,
                                                              const char* provider, const char* key,
                                                              const char* value);
// These choose among the devices of a provider that comes as a library, and do not append it. The
// type is "CPU", "GPU" or "NPU". If no device fits all that is set, creating the model fails.
OGA_EXPORT OgaResult* OGA_API_CALL OgaConfigSetDecoderProviderOptionsHardwareDeviceType(
    OgaConfig* config, const char* provider, const char* device_type);
OGA_EXPORT OgaResult* OGA_API_CALL OgaConfigSetDecoderProviderOptionsHardwareDeviceId(
    OgaConfig* config, const char* provider, uint32_t device_id);
OGA_EXPORT OgaResult* OGA_API_CALL OgaConfigSetDecoderProviderOptionsHardwareVendorId(
    OgaConfig* config, const char* provider, uint32_t vendor_id);
OGA_EXPORT OgaResult* OGA_API_CALL
OgaConfigClearDecoderProviderOptionsHardwareDeviceType(OgaConfig* config, const char* provider);
OGA_EXPORT OgaResult* OGA_API_CALL
OgaConfigClearDecoderProviderOptionsHardwareDeviceId(OgaConfig* config, const char* provider);
OGA_EXPORT OgaResult* OGA_API_CALL
OgaConfigClearDecoderProviderOptionsHardwareVendorId(OgaConfig* config, const char* provider);
// Supplies the decoder's graph, or a file of its external data, from memory. `filename` is spelled
// as the config or the graph spells it. The bytes are not copied: keep them until the model exists.
// Fails if `size` is 0, if the name was added before, and for a Hugging Face checkpoint.
OGA_EXPORT OgaResult* OGA_API_CALL OgaConfigAddModelData(OgaConfig* config, const char* filename,
                                                         const void* data, size_t size);
// Fails on a name that was not added.
OGA_EXPORT OgaResult* OGA_API_CALL OgaConfigRemoveModelData(OgaConfig* config,
                                                            const char* filename);

// ---- Runtime settings: native handles, which a config file cannot hold ----

OGA_EXPORT OgaResult* OGA_API_CALL OgaCreateRuntimeSettings(OgaRuntimeSettings** out);
OGA_EXPORT void OGA_API_CALL OgaDestroyRuntimeSettings(OgaRuntimeSettings* settings);
// A "dawnProcTable" that is not null enables the WebGPU provider, and goes to it. Other names are
// ignored, as in GenAI.
OGA_EXPORT OgaResult* OGA_API_CALL OgaRuntimeSettingsSetHandle(OgaRuntimeSettings* settings,
                                                               const char* name, void* handle);

// ---- Model ----

// `path` is as for OgaCreateConfig.
OGA_EXPORT OgaResult* OGA_API_CALL OgaCreateModel(const char* path, OgaModel** out);
// `settings` may be null.
OGA_EXPORT OgaResult* OGA_API_CALL OgaCreateModelWithRuntimeSettings(
    const char* path, const OgaRuntimeSettings* settings, OgaModel** out);
// The model has its own copy of the config.
OGA_EXPORT OgaResult* OGA_API_CALL OgaCreateModelFromConfig(const OgaConfig* config,
                                                            OgaModel** out);
OGA_EXPORT void OGA_API_CALL OgaDestroyModel(OgaModel* model);
// Owned strings, such as "llama" and "CPU".
OGA_EXPORT OgaResult* OGA_API_CALL OgaModelGetType(const OgaModel* model, const char** out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaModelGetDeviceType(const OgaModel* model, const char** out);

// ---- Generator parameters ----

// Starts from the `search` section of the model's config, whose names the options have.
OGA_EXPORT OgaResult* OGA_API_CALL OgaCreateGeneratorParams(const OgaModel* model,
                                                            OgaGeneratorParams** out);
OGA_EXPORT void OGA_API_CALL OgaDestroyGeneratorParams(OgaGeneratorParams* params);
// Names and kinds are checked here, and ranges when a generator is made.
OGA_EXPORT OgaResult* OGA_API_CALL OgaGeneratorParamsSetSearchNumber(OgaGeneratorParams* params,
                                                                     const char* name,
                                                                     double value);
OGA_EXPORT OgaResult* OGA_API_CALL OgaGeneratorParamsSetSearchBool(OgaGeneratorParams* params,
                                                                   const char* name, bool value);
OGA_EXPORT OgaResult* OGA_API_CALL
OgaGeneratorParamsGetSearchNumber(const OgaGeneratorParams* params, const char* name, double* out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaGeneratorParamsGetSearchBool(const OgaGeneratorParams* params,
                                                                   const char* name, bool* out);

// ---- Generator ----

// The generator keeps reading `params`, so a later change of temperature reaches it.
OGA_EXPORT OgaResult* OGA_API_CALL OgaCreateGenerator(const OgaModel* model,
                                                      const OgaGeneratorParams* params,
                                                      OgaGenerator** out);
OGA_EXPORT void OGA_API_CALL OgaDestroyGenerator(OgaGenerator* generator);
// Cuts `tokens` into batch_size equal rows, appends them and runs the model.
OGA_EXPORT OgaResult* OGA_API_CALL OgaGenerator_AppendTokens(OgaGenerator* generator,
                                                             const int32_t* tokens, size_t count);
// Takes batch_size rows, and pads the shorter ones on the right.
OGA_EXPORT OgaResult* OGA_API_CALL OgaGenerator_AppendTokenSequences(OgaGenerator* generator,
                                                                     const OgaSequences* sequences);
// Takes a processor's output, and so fails on a text-only model.
OGA_EXPORT OgaResult* OGA_API_CALL OgaGenerator_SetInputs(OgaGenerator* generator,
                                                          const OgaNamedTensors* tensors);
// Picks one token for each row. The token that ends the last row is reported but not stored.
OGA_EXPORT OgaResult* OGA_API_CALL OgaGenerator_GenerateNextToken(OgaGenerator* generator);
// Whether every row has ended, or max_length is reached.
OGA_EXPORT bool OGA_API_CALL OgaGenerator_IsDone(const OgaGenerator* generator);
// The latest token of each row, valid until the next call that changes the generator.
OGA_EXPORT OgaResult* OGA_API_CALL OgaGenerator_GetNextTokens(const OgaGenerator* generator,
                                                              const int32_t** out,
                                                              size_t* out_count);
// The length of a row, prompt included.
OGA_EXPORT size_t OGA_API_CALL OgaGenerator_TokenCount(const OgaGenerator* generator);
// One row: 0 and null if there is none. The pointer is valid for the generator's life.
OGA_EXPORT size_t OGA_API_CALL OgaGenerator_GetSequenceCount(const OgaGenerator* generator,
                                                             size_t index);
OGA_EXPORT const int32_t* OGA_API_CALL OgaGenerator_GetSequenceData(const OgaGenerator* generator,
                                                                    size_t index);
// Cuts the rows to `count` tokens. A batch can only go back to 0.
OGA_EXPORT OgaResult* OGA_API_CALL OgaGenerator_RewindTo(OgaGenerator* generator, size_t count);
// Copies of the raw scores for the coming token: float32 [rows, 1, vocab_size].
OGA_EXPORT OgaResult* OGA_API_CALL OgaGenerator_GetLogits(OgaGenerator* generator, OgaTensor** out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaGenerator_SetLogits(OgaGenerator* generator,
                                                          OgaTensor* logits);
// A copy of one of the graph's inputs or outputs in the latest run of the model, such as
// "input_ids" or "logits", which has every position of that run. Fails on an unknown name, and
// before any run.
OGA_EXPORT OgaResult* OGA_API_CALL OgaGenerator_GetInput(const OgaGenerator* generator,
                                                         const char* name, OgaTensor** out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaGenerator_GetOutput(const OgaGenerator* generator,
                                                          const char* name, OgaTensor** out);
// Feeds an extra input of the graph in every later run. The tensor is shared, so later writes to it
// are seen. A name that the graph does not take is ignored, as in GenAI.
OGA_EXPORT OgaResult* OGA_API_CALL OgaGenerator_SetModelInput(OgaGenerator* generator,
                                                              const char* name, OgaTensor* tensor);
// The input of a multi-token prediction head. Other models ignore it, as in GenAI.
OGA_EXPORT OgaResult* OGA_API_CALL OgaGenerator_SetHiddenStates(OgaGenerator* generator,
                                                                OgaTensor* states);
// Saves a recurrent model's state for a rewind. A model with only keys and values needs no saving.
OGA_EXPORT OgaResult* OGA_API_CALL OgaGenerator_SnapshotState(OgaGenerator* generator);
// "terminate_session": while it is "1" the model will not run, and "0" resumes. Any thread may set
// it. Unknown keys are ignored, as in GenAI.
OGA_EXPORT OgaResult* OGA_API_CALL OgaGenerator_SetRuntimeOption(OgaGenerator* generator,
                                                                 const char* key,
                                                                 const char* value);
OGA_EXPORT bool OGA_API_CALL OgaGenerator_IsSessionTerminated(const OgaGenerator* generator);

// ---- The flow of GenAI 0.5, where the prompt goes on the parameters ----
//
// A generator made from parameters that hold a prompt takes its batch size from that prompt, starts
// with it appended, and stores the token that ends the last row.

// Copies `batch_size` rows of `row_length` tokens. `count` must be their product.
OGA_EXPORT OgaResult* OGA_API_CALL OgaGeneratorParamsSetInputIDs(OgaGeneratorParams* params,
                                                                 const int32_t* tokens,
                                                                 size_t count, size_t row_length,
                                                                 size_t batch_size);
// Copies the rows, and pads the shorter ones on the right.
OGA_EXPORT OgaResult* OGA_API_CALL
OgaGeneratorParamsSetInputSequences(OgaGeneratorParams* params, const OgaSequences* sequences);
// OgaGenerator_SetModelInput, for each generator that is made from `params`.
OGA_EXPORT OgaResult* OGA_API_CALL OgaGeneratorParamsSetModelInput(OgaGeneratorParams* params,
                                                                   const char* name,
                                                                   OgaTensor* tensor);
// "input_ids" becomes the prompt, and the other tensors become model inputs.
OGA_EXPORT OgaResult* OGA_API_CALL OgaGeneratorParamsSetInputs(OgaGeneratorParams* params,
                                                               const OgaNamedTensors* tensors);
// Sets the model input "audio_features".
OGA_EXPORT OgaResult* OGA_API_CALL
OgaGeneratorParamsSetWhisperInputFeatures(OgaGeneratorParams* params, OgaTensor* features);
// On CUDA, the largest batch whose steps are captured in graphs, for generators made afterwards; 0
// for none. It has no effect on the CPU, or if "enable_cuda_graph" is "0".
OGA_EXPORT OgaResult* OGA_API_CALL OgaGeneratorParamsTryGraphCaptureWithMaxBatchSize(
    OgaGeneratorParams* params, int32_t max_batch_size);
// Runs the model now if the next pick would. Optional and repeatable, on any generator.
OGA_EXPORT OgaResult* OGA_API_CALL OgaGenerator_ComputeLogits(OgaGenerator* generator);
// Generates to the end. Gives batch_size * num_return_sequences rows, each with its prompt.
OGA_EXPORT OgaResult* OGA_API_CALL OgaGenerate(const OgaModel* model,
                                               const OgaGeneratorParams* params,
                                               OgaSequences** out);

// ---- Tokenizer ----

OGA_EXPORT OgaResult* OGA_API_CALL OgaCreateTokenizer(const OgaModel* model, OgaTokenizer** out);
// These two load no weights.
OGA_EXPORT OgaResult* OGA_API_CALL OgaCreateTokenizerFromConfig(const OgaConfig* config,
                                                                OgaTokenizer** out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaCreateTokenizerFromPath(const char* path, OgaTokenizer** out);
OGA_EXPORT void OGA_API_CALL OgaDestroyTokenizer(OgaTokenizer* tokenizer);
// The keys are add_special_tokens (at first "false"), skip_special_tokens ("true") and
// chat_template_kwargs (a JSON object). Changes reach existing streams.
OGA_EXPORT OgaResult* OGA_API_CALL OgaUpdateTokenizerOptions(OgaTokenizer* tokenizer,
                                                             const char* const* keys,
                                                             const char* const* values,
                                                             size_t count);
// Adds one row to `sequences`.
OGA_EXPORT OgaResult* OGA_API_CALL OgaTokenizerEncode(const OgaTokenizer* tokenizer,
                                                      const char* text, OgaSequences* sequences);
// Gives int32 [count, longest row], padded on the right.
OGA_EXPORT OgaResult* OGA_API_CALL OgaTokenizerEncodeBatch(const OgaTokenizer* tokenizer,
                                                           const char** texts, size_t count,
                                                           OgaTensor** out);
// Gives an owned string.
OGA_EXPORT OgaResult* OGA_API_CALL OgaTokenizerDecode(const OgaTokenizer* tokenizer,
                                                      const int32_t* tokens, size_t count,
                                                      const char** out);
// Gives a string for each row of an int32 matrix.
OGA_EXPORT OgaResult* OGA_API_CALL OgaTokenizerDecodeBatch(const OgaTokenizer* tokenizer,
                                                           const OgaTensor* tokens,
                                                           OgaStringArray** out);
// Looks a token up as the vocabulary spells it, and gives -1 if it is not there.
OGA_EXPORT OgaResult* OGA_API_CALL OgaTokenizerToTokenId(const OgaTokenizer* tokenizer,
                                                         const char* token, int32_t* out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaTokenizerGetBosTokenId(const OgaTokenizer* tokenizer,
                                                             int32_t* out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaTokenizerGetPadTokenId(const OgaTokenizer* tokenizer,
                                                             int32_t* out);
// The pointer is valid for the tokenizer's life.
OGA_EXPORT OgaResult* OGA_API_CALL OgaTokenizerGetEosTokenIds(const OgaTokenizer* tokenizer,
                                                              const int32_t** out,
                                                              size_t* out_count);
// The tokens that begin and end a tool call (t) and reasoning (r). They fail if the model has none.
OGA_EXPORT OgaResult* OGA_API_CALL OgaTokenizerGetBotTokenId(const OgaTokenizer* tokenizer,
                                                             int32_t* out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaTokenizerGetEotTokenId(const OgaTokenizer* tokenizer,
                                                             int32_t* out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaTokenizerGetBorTokenId(const OgaTokenizer* tokenizer,
                                                             int32_t* out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaTokenizerGetEorTokenId(const OgaTokenizer* tokenizer,
                                                             int32_t* out);
// Gives an owned prompt. `messages` and `tools` are JSON arrays. A null or empty `chat_template`
// means the model's, and null or empty `tools` means none.
OGA_EXPORT OgaResult* OGA_API_CALL OgaTokenizerApplyChatTemplate(
    const OgaTokenizer* tokenizer, const char* chat_template, const char* messages,
    const char* tools, bool add_generation_prompt, const char** out);

OGA_EXPORT OgaResult* OGA_API_CALL OgaCreateTokenizerStream(const OgaTokenizer* tokenizer,
                                                            OgaTokenizerStream** out);
OGA_EXPORT void OGA_API_CALL OgaDestroyTokenizerStream(OgaTokenizerStream* stream);
// The whole characters that `token` adds, perhaps none. Valid until the next call on the stream.
OGA_EXPORT OgaResult* OGA_API_CALL OgaTokenizerStreamDecode(OgaTokenizerStream* stream,
                                                            int32_t token, const char** out);

// ---- Sequences: rows of tokens, of any lengths ----

OGA_EXPORT OgaResult* OGA_API_CALL OgaCreateSequences(OgaSequences** out);
OGA_EXPORT void OGA_API_CALL OgaDestroySequences(OgaSequences* sequences);
OGA_EXPORT size_t OGA_API_CALL OgaSequencesCount(const OgaSequences* sequences);
// One row: 0 and null if there is none. The pointer is valid until that row grows.
OGA_EXPORT size_t OGA_API_CALL OgaSequencesGetSequenceCount(const OgaSequences* sequences,
                                                            size_t index);
OGA_EXPORT const int32_t* OGA_API_CALL OgaSequencesGetSequenceData(const OgaSequences* sequences,
                                                                   size_t index);
// Adds a copy of `tokens` as a new row.
OGA_EXPORT OgaResult* OGA_API_CALL OgaAppendTokenSequence(const int32_t* tokens, size_t count,
                                                          OgaSequences* sequences);
// An `index` equal to the number of rows starts a new one.
OGA_EXPORT OgaResult* OGA_API_CALL OgaAppendTokenToSequence(int32_t token, OgaSequences* sequences,
                                                            size_t index);

// ---- String arrays, which hold copies ----

OGA_EXPORT OgaResult* OGA_API_CALL OgaCreateStringArray(OgaStringArray** out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaCreateStringArrayFromStrings(const char* const* texts,
                                                                   size_t count,
                                                                   OgaStringArray** out);
OGA_EXPORT void OGA_API_CALL OgaDestroyStringArray(OgaStringArray* array);
OGA_EXPORT OgaResult* OGA_API_CALL OgaStringArrayAddString(OgaStringArray* array, const char* text);
OGA_EXPORT OgaResult* OGA_API_CALL OgaStringArrayGetCount(const OgaStringArray* array, size_t* out);
// The string is valid for the array's life.
OGA_EXPORT OgaResult* OGA_API_CALL OgaStringArrayGetString(const OgaStringArray* array,
                                                           size_t index, const char** out);

// ---- Tensors ----

// `data` is not copied, and must outlive the tensor. If it is null, the tensor allocates zeros.
OGA_EXPORT OgaResult* OGA_API_CALL OgaCreateTensorFromBuffer(void* data, const int64_t* shape,
                                                             size_t rank, OgaElementType type,
                                                             OgaTensor** out);
OGA_EXPORT void OGA_API_CALL OgaDestroyTensor(OgaTensor* tensor);
OGA_EXPORT OgaResult* OGA_API_CALL OgaTensorGetType(OgaTensor* tensor, OgaElementType* out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaTensorGetShapeRank(OgaTensor* tensor, size_t* out);
// Fills `shape`. `rank` must be the tensor's.
OGA_EXPORT OgaResult* OGA_API_CALL OgaTensorGetShape(OgaTensor* tensor, int64_t* shape,
                                                     size_t rank);
// The elements themselves, which may be written.
OGA_EXPORT OgaResult* OGA_API_CALL OgaTensorGetData(OgaTensor* tensor, void** out);

OGA_EXPORT OgaResult* OGA_API_CALL OgaCreateNamedTensors(OgaNamedTensors** out);
OGA_EXPORT void OGA_API_CALL OgaDestroyNamedTensors(OgaNamedTensors* tensors);
// Gives a new handle to the same elements. An unknown name succeeds, and gives null.
OGA_EXPORT OgaResult* OGA_API_CALL OgaNamedTensorsGet(OgaNamedTensors* tensors, const char* name,
                                                      OgaTensor** out);
// Shares `tensor`, in place of any that had the name.
OGA_EXPORT OgaResult* OGA_API_CALL OgaNamedTensorsSet(OgaNamedTensors* tensors, const char* name,
                                                      OgaTensor* tensor);
// An unknown name succeeds.
OGA_EXPORT OgaResult* OGA_API_CALL OgaNamedTensorsDelete(OgaNamedTensors* tensors,
                                                         const char* name);
OGA_EXPORT OgaResult* OGA_API_CALL OgaNamedTensorsCount(const OgaNamedTensors* tensors,
                                                        size_t* out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaNamedTensorsGetNames(const OgaNamedTensors* tensors,
                                                           OgaStringArray** out);

// ==== LoRA adapters ====

// A model's adapters, by name. Any thread may use it.
typedef struct OgaAdapters OgaAdapters;

OGA_EXPORT OgaResult* OGA_API_CALL OgaCreateAdapters(const OgaModel* model, OgaAdapters** out);
OGA_EXPORT void OGA_API_CALL OgaDestroyAdapters(OgaAdapters* adapters);
// `path` is an .onnx_adapter file, or a folder that PEFT saved.
OGA_EXPORT OgaResult* OGA_API_CALL OgaLoadAdapter(OgaAdapters* adapters, const char* path,
                                                  const char* name);
// Fails until every generator that activated it is destroyed.
OGA_EXPORT OgaResult* OGA_API_CALL OgaUnloadAdapter(OgaAdapters* adapters, const char* name);
// Applies to the tokens that the model has not run yet. Earlier adapters stay active, but for the
// weights that this one has too. A generator takes adapters from one set.
OGA_EXPORT OgaResult* OGA_API_CALL OgaSetActiveAdapter(OgaGenerator* generator,
                                                       OgaAdapters* adapters, const char* name);

// ==== Speculation ====
//
// A generator takes these options when it is made. The numbers are max_draft_tokens, ngram_size and
// min_adaptive_k, and the flags ngram_chained_lookup and cooldown.

// A copy of a generator's figures, by the names of Python's get_speculative_stats().
typedef struct OgaSpeculativeStats OgaSpeculativeStats;

OGA_EXPORT OgaResult* OGA_API_CALL
OgaGeneratorParamsSetSpeculativeNumber(OgaGeneratorParams* params, const char* name, double value);
OGA_EXPORT OgaResult* OGA_API_CALL OgaGeneratorParamsSetSpeculativeBool(OgaGeneratorParams* params,
                                                                        const char* name,
                                                                        bool value);
OGA_EXPORT OgaResult* OGA_API_CALL OgaGeneratorParamsGetSpeculativeNumber(
    const OgaGeneratorParams* params, const char* name, double* out);
OGA_EXPORT OgaResult* OGA_API_CALL
OgaGeneratorParamsGetSpeculativeBool(const OgaGeneratorParams* params, const char* name, bool* out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaGenerator_GetSpeculativeStats(const OgaGenerator* generator,
                                                                    OgaSpeculativeStats** out);
OGA_EXPORT void OGA_API_CALL OgaDestroySpeculativeStats(OgaSpeculativeStats* stats);
OGA_EXPORT OgaResult* OGA_API_CALL OgaSpeculativeStatsGetCount(const OgaSpeculativeStats* stats,
                                                               const char* name, uint64_t* out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaSpeculativeStatsGetNumber(const OgaSpeculativeStats* stats,
                                                                const char* name, double* out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaSpeculativeStatsGetBool(const OgaSpeculativeStats* stats,
                                                              const char* name, bool* out);
OGA_EXPORT OgaResult* OGA_API_CALL
OgaSpeculativeStatsGetAcceptanceLengthHistogramSize(const OgaSpeculativeStats* stats, size_t* out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaSpeculativeStatsGetAcceptanceLengthCount(
    const OgaSpeculativeStats* stats, size_t length, uint64_t* out);

// ---- Images and audio ----

typedef struct OgaImages OgaImages;
typedef struct OgaAudios OgaAudios;
typedef struct OgaMultiModalProcessor OgaMultiModalProcessor;

// JPEG, PNG or WebP, one or more. They are decoded at once, so the buffers may go.
OGA_EXPORT OgaResult* OGA_API_CALL OgaLoadImage(const char* path, OgaImages** out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaLoadImages(const OgaStringArray* paths, OgaImages** out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaLoadImagesFromBuffers(const void** buffers,
                                                            const size_t* sizes, size_t count,
                                                            OgaImages** out);
OGA_EXPORT void OGA_API_CALL OgaDestroyImages(OgaImages* images);

// WAV, FLAC, MP3 or Ogg, one or more. They are copied, and decoded when they are processed.
OGA_EXPORT OgaResult* OGA_API_CALL OgaLoadAudio(const char* path, OgaAudios** out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaLoadAudios(const OgaStringArray* paths, OgaAudios** out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaLoadAudiosFromBuffers(const void** buffers,
                                                            const size_t* sizes, size_t count,
                                                            OgaAudios** out);
OGA_EXPORT void OGA_API_CALL OgaDestroyAudios(OgaAudios* audios);

// Fails for a model that takes only text. Threads may share a processor, images and audios.
OGA_EXPORT OgaResult* OGA_API_CALL OgaCreateMultiModalProcessor(const OgaModel* model,
                                                                OgaMultiModalProcessor** out);
OGA_EXPORT void OGA_API_CALL OgaDestroyMultiModalProcessor(OgaMultiModalProcessor* processor);
// The tensors for OgaGenerator_SetInputs. The prompt has the model's tag for each file. Images and
// audios may be null.
OGA_EXPORT OgaResult* OGA_API_CALL
OgaProcessorProcessImages(const OgaMultiModalProcessor* processor, const char* prompt,
                          const OgaImages* images, OgaNamedTensors** out);
OGA_EXPORT OgaResult* OGA_API_CALL
OgaProcessorProcessAudios(const OgaMultiModalProcessor* processor, const char* prompt,
                          const OgaAudios* audios, OgaNamedTensors** out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaProcessorProcessImagesAndAudios(
    const OgaMultiModalProcessor* processor, const char* prompt, const OgaImages* images,
    const OgaAudios* audios, OgaNamedTensors** out);
// The same for a batch of prompts.
OGA_EXPORT OgaResult* OGA_API_CALL OgaProcessorProcessImagesAndPrompts(
    const OgaMultiModalProcessor* processor, const OgaStringArray* prompts, const OgaImages* images,
    OgaNamedTensors** out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaProcessorProcessAudiosAndPrompts(
    const OgaMultiModalProcessor* processor, const OgaStringArray* prompts, const OgaAudios* audios,
    OgaNamedTensors** out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaProcessorProcessImagesAndAudiosAndPrompts(
    const OgaMultiModalProcessor* processor, const OgaStringArray* prompts, const OgaImages* images,
    const OgaAudios* audios, OgaNamedTensors** out);
// The text is for OgaDestroyString to free.
OGA_EXPORT OgaResult* OGA_API_CALL OgaProcessorDecode(const OgaMultiModalProcessor* processor,
                                                      const int32_t* tokens, size_t count,
                                                      const char** out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaCreateTokenizerStreamFromProcessor(
    const OgaMultiModalProcessor* processor, OgaTokenizerStream** out);

// ---- Guidance: text that matches a grammar ----

// `type` is "json_schema", "regex" or "lark_grammar", and `data` its text. Two empty strings turn
// it off. It is checked when a generator is made. With `fast_forward`, tokens that the grammar
// forces take no step of the model. docs/guidance.md has the dialects.
OGA_EXPORT OgaResult* OGA_API_CALL OgaGeneratorParamsSetGuidance(OgaGeneratorParams* params,
                                                                 const char* type, const char* data,
                                                                 bool fast_forward);

// ---- Engine: many requests at once ----
//
// A request is one conversation, and a turn is one reply. An engine and its requests belong to the
// thread that created the engine. docs/engine.md has the details.

typedef struct OgaEngine OgaEngine;
typedef struct OgaEngineCapabilities OgaEngineCapabilities;
typedef struct OgaEngineEventBuffer OgaEngineEventBuffer;
typedef struct OgaEngineEvent OgaEngineEvent;
typedef struct OgaRequest OgaRequest;
typedef struct OgaRequestOptions OgaRequestOptions;
typedef struct OgaTurnOptions OgaTurnOptions;
typedef struct OgaTurnUsage OgaTurnUsage;

typedef uint32_t OgaFinishReason;
enum {
  OgaFinishReason_None,
  OgaFinishReason_Eos,
  OgaFinishReason_StopString,
  OgaFinishReason_MaxGeneratedTokens,
  OgaFinishReason_MaxSessionTokens,
  OgaFinishReason_Cancelled,
  OgaFinishReason_Failed,
};

typedef uint32_t OgaErrorCode;
enum {
  OgaErrorCode_None,
  OgaErrorCode_CapacityDeferred,
  OgaErrorCode_ExecutionCapacityExceeded,
  OgaErrorCode_RetryableExecution,
  OgaErrorCode_RequestUnserviceable,
  OgaErrorCode_EngineContractFailure,
  OgaErrorCode_EngineExecutionFailure,
};

typedef uint32_t OgaEngineEventFlags;
enum {
  OgaEngineEventFlag_None = 0,
  OgaEngineEventFlag_Token = 1,
  OgaEngineEventFlag_TurnFinished = 2,
  OgaEngineEventFlag_CapacityBlocked = 4,
  OgaEngineEventFlag_Failed = 8,
  OgaEngineEventFlag_Retryable = 16,
};

OGA_EXPORT OgaResult* OGA_API_CALL OgaCreateEngine(OgaModel* model, OgaEngine** out);
// Closes its requests, whose handles still need destroying.
OGA_EXPORT void OGA_API_CALL OgaDestroyEngine(OgaEngine* engine);
// `options` may be null.
OGA_EXPORT OgaResult* OGA_API_CALL OgaEngineCreateRequest(OgaEngine* engine,
                                                          const OgaRequestOptions* options,
                                                          OgaRequest** out);
// Whether a turn is under way, or an event is undelivered.
OGA_EXPORT OgaResult* OGA_API_CALL OgaEngineHasPendingRequests(OgaEngine* engine, bool* out);
// Refills the buffer with the events that did not fit before, or else with those of one step. A
// step that only reads prompts has none.
OGA_EXPORT OgaResult* OGA_API_CALL OgaEngineRun(OgaEngine* engine, OgaEngineEventBuffer* buffer);
// The engine does not speculate, so this gives 0, and the statistics are all 0.
OGA_EXPORT OgaResult* OGA_API_CALL OgaEngineMaxDraftTokensPerProposal(const OgaEngine* engine,
                                                                      size_t* out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaEngineGetSpeculativeStats(const OgaEngine* engine,
                                                                OgaSpeculativeStats** out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaEngineGetCapabilities(const OgaEngine* engine,
                                                            OgaEngineCapabilities** out);
OGA_EXPORT void OGA_API_CALL OgaDestroyEngineCapabilities(OgaEngineCapabilities* capabilities);
OGA_EXPORT size_t OGA_API_CALL
OgaEngineCapabilitiesGetConfiguredMaxBatchSize(const OgaEngineCapabilities* capabilities);
OGA_EXPORT size_t OGA_API_CALL
OgaEngineCapabilitiesGetMaxScheduledTokens(const OgaEngineCapabilities* capabilities);
OGA_EXPORT uint64_t OGA_API_CALL
OgaEngineCapabilitiesGetMaxRequestLength(const OgaEngineCapabilities* capabilities);

// For this engine alone.
OGA_EXPORT OgaResult* OGA_API_CALL OgaCreateEngineEventBuffer(OgaEngine* engine, size_t capacity,
                                                              OgaEngineEventBuffer** out);
OGA_EXPORT void OGA_API_CALL OgaDestroyEngineEventBuffer(OgaEngineEventBuffer* buffer);
OGA_EXPORT size_t OGA_API_CALL OgaEngineEventBufferGetCount(const OgaEngineEventBuffer* buffer);
// Lent until the buffer is next used for a run. Null if there is no such event.
OGA_EXPORT const OgaEngineEvent* OGA_API_CALL
OgaEngineEventBufferGet(const OgaEngineEventBuffer* buffer, size_t index);
OGA_EXPORT OgaResult* OGA_API_CALL OgaEngineEventGetFlags(const OgaEngineEvent* event,
                                                          OgaEngineEventFlags* out);
// The caller's own handle, or null if that has been destroyed.
OGA_EXPORT OgaResult* OGA_API_CALL OgaEngineEventGetRequest(const OgaEngineEvent* event,
                                                            const OgaRequest** out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaEngineEventGetTurnId(const OgaEngineEvent* event,
                                                           uint64_t* out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaEngineEventGetToken(const OgaEngineEvent* event,
                                                          int32_t* out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaEngineEventGetFinishReason(const OgaEngineEvent* event,
                                                                 OgaFinishReason* out);
// -1 if there is none.
OGA_EXPORT OgaResult* OGA_API_CALL
OgaEngineEventGetMatchedStopStringIndex(const OgaEngineEvent* event, int32_t* out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaEngineEventGetErrorCode(const OgaEngineEvent* event,
                                                              OgaErrorCode* out);
// Lent with the event. All 0 until the turn's last one.
OGA_EXPORT OgaResult* OGA_API_CALL OgaEngineEventGetUsage(const OgaEngineEvent* event,
                                                          const OgaTurnUsage** out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaTurnUsageGetPromptTokens(const OgaTurnUsage* usage,
                                                               uint64_t* out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaTurnUsageGetGeneratedTokens(const OgaTurnUsage* usage,
                                                                  uint64_t* out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaTurnUsageGetCachedPromptTokens(const OgaTurnUsage* usage,
                                                                     uint64_t* out);

OGA_EXPORT OgaResult* OGA_API_CALL OgaCreateRequestOptions(OgaRequestOptions** out);
OGA_EXPORT void OGA_API_CALL OgaDestroyRequestOptions(OgaRequestOptions* options);
// Of all turns together. 0, the default, is the config's max_length.
OGA_EXPORT OgaResult* OGA_API_CALL OgaRequestOptionsSetMaxSessionTokens(OgaRequestOptions* options,
                                                                        uint64_t count);
// Adds the tokens and queues a reply. Ids count from 1. `options` may be null. Fails while a turn
// is under way, or the request has undelivered events.
OGA_EXPORT OgaResult* OGA_API_CALL OgaRequestBeginTurn(OgaRequest* request,
                                                       const OgaTurnOptions* options,
                                                       const int32_t* tokens, uint64_t count,
                                                       uint64_t* out_turn_id);
// If that turn was under way, its last event follows. Its tokens stay in the request.
OGA_EXPORT OgaResult* OGA_API_CALL OgaRequestCancelTurn(OgaRequest* request, uint64_t turn_id,
                                                        bool* out_cancelled);
// Between turns, forgets that one and all later ones.
OGA_EXPORT OgaResult* OGA_API_CALL OgaRequestRewindToStartOfTurn(OgaRequest* request,
                                                                 uint64_t turn_id);
// Always fails, as OgaEngineMaxDraftTokensPerProposal is 0.
OGA_EXPORT OgaResult* OGA_API_CALL OgaRequestSetDraftTokens(OgaRequest* request,
                                                            const OgaSequences* tokens);
// Frees its KV, and drops its work and its events. May be repeated.
OGA_EXPORT OgaResult* OGA_API_CALL OgaRequestClose(OgaRequest* request);
// Safe from any thread. The engine closes the request in its next call.
OGA_EXPORT void OGA_API_CALL OgaDestroyRequest(OgaRequest* request);

// For that request alone. What is not set takes the config's value, and not the last turn's.
OGA_EXPORT OgaResult* OGA_API_CALL OgaRequestCreateTurnOptions(OgaRequest* request,
                                                               OgaTurnOptions** out);
OGA_EXPORT void OGA_API_CALL OgaDestroyTurnOptions(OgaTurnOptions* options);
// For both, 0 is no limit.
OGA_EXPORT OgaResult* OGA_API_CALL OgaTurnOptionsSetMaxGeneratedTokens(OgaTurnOptions* options,
                                                                       uint64_t count);
OGA_EXPORT OgaResult* OGA_API_CALL OgaTurnOptionsSetMinGeneratedTokens(OgaTurnOptions* options,
                                                                       uint64_t count);
OGA_EXPORT OgaResult* OGA_API_CALL OgaTurnOptionsSetDoSample(OgaTurnOptions* options, bool value);
OGA_EXPORT OgaResult* OGA_API_CALL OgaTurnOptionsSetTemperature(OgaTurnOptions* options,
                                                                float value);
OGA_EXPORT OgaResult* OGA_API_CALL OgaTurnOptionsSetTopK(OgaTurnOptions* options, int32_t value);
OGA_EXPORT OgaResult* OGA_API_CALL OgaTurnOptionsSetTopP(OgaTurnOptions* options, float value);
OGA_EXPORT OgaResult* OGA_API_CALL OgaTurnOptionsSetRepetitionPenalty(OgaTurnOptions* options,
                                                                      float value);
OGA_EXPORT OgaResult* OGA_API_CALL OgaTurnOptionsSetNoRepeatNgramSize(OgaTurnOptions* options,
                                                                      int32_t value);
// Without a seed, a turn goes on with the request's random numbers.
OGA_EXPORT OgaResult* OGA_API_CALL OgaTurnOptionsSetSeed(OgaTurnOptions* options, uint64_t seed);
OGA_EXPORT OgaResult* OGA_API_CALL OgaTurnOptionsClearSeed(OgaTurnOptions* options);
// Up to 16, of 16 KiB in all. The token that completes one is the turn's last, and is not trimmed.
OGA_EXPORT OgaResult* OGA_API_CALL OgaTurnOptionsSetStopStrings(OgaTurnOptions* options,
                                                                const OgaStringArray* strings);
// As OgaGeneratorParamsSetGuidance.
OGA_EXPORT OgaResult* OGA_API_CALL OgaTurnOptionsSetGuidance(OgaTurnOptions* options,
                                                             const char* type, const char* data);
// The text is free, but for a match of the Lark grammar between each pair of these tokens.
OGA_EXPORT OgaResult* OGA_API_CALL OgaTurnOptionsSetDelimitedGuidance(OgaTurnOptions* options,
                                                                      int32_t opening_token,
                                                                      int32_t closing_token,
                                                                      const char* grammar);
OGA_EXPORT OgaResult* OGA_API_CALL OgaTurnOptionsClearGuidance(OgaTurnOptions* options);
OGA_EXPORT OgaResult* OGA_API_CALL OgaTurnOptionsReset(OgaTurnOptions* options);

// ==== Not supported ====
//
// Everything from here on is exported so that programs built against GenAI load. Each returns the
// error "<function> is not supported", or 0, false or null where it has no result.

typedef struct OgaStreamingProcessor OgaStreamingProcessor;
typedef struct OgaMtpGenerator OgaMtpGenerator;

// Model packages.
OGA_EXPORT OgaResult* OGA_API_CALL OgaCreateConfigFromPackageEp(const char* path,
                                                                const char* provider,
                                                                OgaConfig** out);

// Speech that arrives in pieces.
OGA_EXPORT OgaResult* OGA_API_CALL OgaCreateStreamingProcessor(OgaModel* model,
                                                               OgaStreamingProcessor** out);
OGA_EXPORT void OGA_API_CALL OgaDestroyStreamingProcessor(OgaStreamingProcessor* processor);
OGA_EXPORT OgaResult* OGA_API_CALL OgaStreamingProcessorProcess(OgaStreamingProcessor* processor,
                                                                const float* samples, size_t count,
                                                                OgaNamedTensors** out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaStreamingProcessorFlush(OgaStreamingProcessor* processor,
                                                              OgaNamedTensors** out);
OGA_EXPORT OgaResult* OGA_API_CALL OgaStreamingProcessorSetOption(OgaStreamingProcessor* processor,
                                                                  const char* key,
                                                                  const char* value);
OGA_EXPORT OgaResult* OGA_API_CALL OgaStreamingProcessorGetOption(
    const OgaStreamingProcessor* processor, const char* key, const char** out);

// Drafting with a multi-token prediction head.
OGA_EXPORT OgaResult* OGA_API_CALL OgaCreateMtpGenerator(const OgaModel* model,
                                                         const OgaModel* head,
                                                         const OgaGeneratorParams* params,
                                                         OgaMtpGenerator** out);
OGA_EXPORT void OGA_API_CALL OgaDestroyMtpGenerator(OgaMtpGenerator* generator);
OGA_EXPORT OgaResult* OGA_API_CALL OgaMtpGenerator_AppendTokens(OgaMtpGenerator* generator,
                                                                const int32_t* tokens,
                                                                size_t count);
OGA_EXPORT OgaResult* OGA_API_CALL OgaMtpGenerator_GenerateNextToken(OgaMtpGenerator* generator);
OGA_EXPORT OgaResult* OGA_API_CALL OgaMtpGenerator_Reset(OgaMtpGenerator* generator);
OGA_EXPORT bool OGA_API_CALL OgaMtpGenerator_IsDone(const OgaMtpGenerator* generator);
OGA_EXPORT const int32_t* OGA_API_CALL
OgaMtpGenerator_GetSequenceData(const OgaMtpGenerator* generator);
OGA_EXPORT size_t OGA_API_CALL OgaMtpGenerator_GetSequenceCount(const OgaMtpGenerator* generator);
OGA_EXPORT size_t OGA_API_CALL OgaMtpGenerator_GetForwardCount(const OgaMtpGenerator* generator);
OGA_EXPORT size_t OGA_API_CALL OgaMtpGenerator_GetAcceptCount(const OgaMtpGenerator* generator);
OGA_EXPORT size_t OGA_API_CALL OgaMtpGenerator_GetTrialCount(const OgaMtpGenerator* generator);
OGA_EXPORT OgaResult* OGA_API_CALL
OgaMtpGenerator_GetSpeculativeStats(const OgaMtpGenerator* generator, OgaSpeculativeStats** out);

#ifdef __cplusplus
}
#endif
