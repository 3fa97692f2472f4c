#include "formats/onnx/port.h"

#include <algorithm>

// The field numbers in this file are those of onnx.proto.
namespace tokenmill::onnx {
namespace {

int64_t read_dimension(WireReader message) {
  enum { kValue = 1 };
  while (message.next()) {
    if (message.field() == kValue) return std::max<int64_t>(message.integer(), -1);
  }
  return -1;
}

Integers read_shape(WireReader message) {
  enum { kDimension = 1 };
  Integers dims;
  while (message.next()) {
    if (message.field() == kDimension) dims.push_back(read_dimension(message.message()));
  }
  return dims;
}

void read_type(WireReader message, Port& port) {
  enum { kTensorType = 1, kElementType = 1, kShape = 2 };
  while (message.next()) {
    if (message.field() != kTensorType) continue;
    for (WireReader tensor = message.message(); tensor.next();) {
      if (tensor.field() == kElementType) port.type = ElementType{tensor.integer()};
      if (tensor.field() == kShape) port.dims = read_shape(tensor.message());
    }
  }
}

}  // namespace

Port read_port(WireReader message) {
  enum { kName = 1, kType = 2 };
  Port port;
  while (message.next()) {
    if (message.field() == kName) port.name = message.text();
    if (message.field() == kType) read_type(message.message(), port);
  }
  return port;
}

}  // namespace tokenmill::onnx
