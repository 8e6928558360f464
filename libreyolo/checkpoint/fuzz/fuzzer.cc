// libFuzzer's entry point. The build sets FUZZ_TARGET to a function of targets.h.
#include <cstddef>
#include <cstdint>

#include "libreyolo/checkpoint/fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  libreyolo::fuzz::FUZZ_TARGET({reinterpret_cast<const char*>(data), size}).IgnoreError();
  return 0;
}
