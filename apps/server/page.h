#pragma once

#include <span>
#include <string_view>

namespace tokenmill::server {

struct PageFile {
  std::string_view path;
  std::string_view content_type;
  std::string_view text;
};

// The folder `page`, which the build copies into page.cc.in.
std::span<const PageFile> page_files();

}  // namespace tokenmill::server
