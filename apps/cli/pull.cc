#include "base/error.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/hub/models.h"

namespace tokenmill::cli {

void pull(const std::string& name, const std::vector<std::string>& files) {
  const auto hub_name = HubName::parse(name);
  if (!hub_name) fail("\"{}\" is no hub name like org/model or org/model/sub/folder", name);
  print_result(pull_model(*hub_name, files).string() + '\n');
}

}  // namespace tokenmill::cli
