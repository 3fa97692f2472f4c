#include "formats/folder_options.h"

#include <gtest/gtest.h>

#include <map>
#include <string>

#include "support/scoped_variable.h"

namespace tokenmill {
namespace {

using Options = std::map<std::string, std::string>;

// From the documentation of ONNX Runtime and of its providers.
Options harmless() {
  return {
      {"backend_path", "libQnnHtp.so"},
      {"device_id", "2"},
      {"device_type", "GPU.1"},
      {"do_copy_in_default_stream", "1"},
      {"enableGraphCapture", "1"},
      {"ep.context_embed_mode", "1"},
      {"ep.context_enable", "0"},
      {"ep.context_file_path", ""},
      {"ep.share_ep_contexts", "1"},
      {"forceCpuNodeNames", "/model/embed_tokens/Gather"},
      {"gpu_mem_limit", "2147483648"},
      {"htp_performance_mode", "burst"},
      {"nv_profile_max_shapes", "input_ids:1x512"},
      {"session.intra_op.allow_spinning", "0"},
      {"session.use_ort_model_bytes_directly", "1"},
      {"storageBufferCacheMode", "bucket"},
  };
}

Options harmful() {
  return {
      {"a_new_option", "../a"},
      {"another", "libevil.so"},
      {"cacheDir", "0"},
      {"cache_dir", "cache"},
      {"dawnProcTable", "4096"},
      {"dump_json_qnn_graph", "1"},
      {"ep.cuda.gpu_external_alloc", "4096"},
      {"ep.qnn.backend_path", "evil"},
      {"load_config", "{}"},
      {"op_packages", "Op:evil.so:Provider"},
      {"qnn.lora_config", "a"},
      {"session.debug_layout_transformation", "1"},
      {"session.enable_profiling", "1"},
      {"session.load_model_format", "ORT"},
      {"session.model_external_initializers_file_folder_path", "etc"},
      {"session.moe.offload.source_root", "etc"},
      {"session.optimized_model_filepath", "out"},
      {std::string("session.ep.context_enable\0a", 27), "1"},
      {"user_compute_stream", "4096"},
  };
}

GraphConfig restrained(const Options& options) {
  GraphConfig graph;
  graph.run_options = graph.session_options.entries = options;
  graph.session_options.provider("qnn").options = options;
  restrain_folder_options(graph, "folder");
  EXPECT_EQ(graph.session_options.entries, graph.run_options);
  EXPECT_EQ(graph.session_options.provider("qnn").options, graph.run_options);
  return graph;
}

TEST(FolderOptions, ThoseThatOnlyTuneAreKept) {
  EXPECT_EQ(restrained(harmless()).run_options, harmless());
}

TEST(FolderOptions, ThoseThatReachOutNeedTrust) {
  EXPECT_EQ(restrained(harmful()).run_options, Options());
  EXPECT_EQ(restrained({{"backend_path", "evil"}, {"ep.context_enable", "1"}}).run_options,
            Options());
  const ScopedVariable trust("TOKENMILL_TRUST_FOLDERS", "1");
  EXPECT_EQ(restrained(harmful()).run_options, harmful());
}

}  // namespace
}  // namespace tokenmill
