#pragma once

#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <vector>

namespace tokenmill::cli {

// A model's folder, on the hub or in the cache. File names are relative to it.
struct FolderView {
  std::string name;  // for errors
  std::set<std::string> files;
  // Where one of `files` can be read, after downloading it if need be.
  std::function<std::filesystem::path(const std::string& file)> open;
};

struct NeededFiles {
  // The folder's files that running the model reads. The config, which makes a folder pass for a
  // model, is the last.
  std::vector<std::string> present;
  // Files that it lacks and a model may lack, but which change the answers where they exist.
  std::vector<std::string> absent;
};

// Fails if the folder holds no model, or lacks a file that the model's own files name.
NeededFiles needed_files(const FolderView& folder);

}  // namespace tokenmill::cli
