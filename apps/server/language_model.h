#pragma once

#include <tokenmill.h>

#include <memory>
#include <string>
#include <vector>

#include "server/order.h"

namespace tokenmill::server {

// A model that is served under its own name, and under that of each of its adapters.
class LanguageModel {
 public:
  // `adapters` has the name and the path of each.
  LanguageModel(std::string name, std::unique_ptr<OgaModel> model,
                const std::vector<std::pair<std::string, std::string>>& adapters);

  // Its own is the first.
  const std::vector<std::string>& names() const { return names_; }
  ReasoningSwitches reasoning_switches() const { return switches_; }

  // A chat for each choice, whose reply has begun. Throws a 400 if the order cannot be served.
  std::vector<Tokenmill::Chat> begin(const Order& order) const;

 private:
  std::vector<std::string> names_;
  std::unique_ptr<OgaModel> model_;
  std::unique_ptr<OgaTokenizer> tokenizer_;  // held, or each chat would read it again
  std::unique_ptr<OgaAdapters> adapters_;
  ReasoningSwitches switches_;
};

}  // namespace tokenmill::server
