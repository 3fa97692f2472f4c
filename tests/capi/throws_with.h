#pragma once

#include <gtest/gtest.h>

#include <stdexcept>
#include <string>

// Whether `action` throws what ort_genai.h makes of an error, with `part` in its message.
template <class Action>
testing::AssertionResult throws_with(const std::string& part, Action action) {
  try {
    action();
  } catch (const std::runtime_error& error) {
    return testing::IsSubstring("part", "message", part, std::string(error.what()));
  }
  return testing::AssertionFailure() << "nothing was thrown";
}
