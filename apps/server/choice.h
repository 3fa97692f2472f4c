#pragma once

#include <tokenmill.h>

#include <cstddef>
#include <string>

#include "server/order.h"

namespace tokenmill::server {

// One of a response's "choices", in the shapes of OpenAI's two APIs for text.
class Choice {
 public:
  Choice(const Order& order, size_t index);

  // Each of these three gives a stream's next part.
  Json begin();
  Json add(const Tokenmill::Piece& piece);
  Json end(Tokenmill::StopReason reason);

  Json whole() const;
  const std::string& finish_reason() const { return finish_reason_; }

 private:
  Json part(Json delta, const Json& tokens) const;
  Json logprobs_of(const Json& tokens) const;

  bool is_chat_;
  bool has_logprobs_;
  size_t index_;
  std::string text_;
  std::string reasoning_;
  Json calls_ = Json::array();
  Json tokens_ = Json::array();
  size_t characters_ = 0;  // of those tokens
  std::string finish_reason_;
};

}  // namespace tokenmill::server
