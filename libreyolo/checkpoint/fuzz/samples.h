// Small files of each format, assembled from the formats' rules, for tests and as fuzzing seeds.
#ifndef LIBREYOLO_CHECKPOINT_FUZZ_SAMPLES_H_
#define LIBREYOLO_CHECKPOINT_FUZZ_SAMPLES_H_

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "libreyolo/checkpoint/py_value.h"

namespace libreyolo::samples {

// Pieces of pickles. Each leaves one value on the stack.
std::string Int(int64_t number);
std::string Text(std::string_view text);
std::string Global(std::string_view module, std::string_view name);
std::string Tuple(std::initializer_list<std::string> items);
// A view of the float32 storage "0", which has `elements` elements.
std::string View(int64_t elements, int64_t offset, const Shape& shape, const Shape& strides);
// Adds the protocol and the stop.
std::string WholePickle(std::string_view body);

// The floats 0, 1, 2, ...
std::string CountingFloats(int count);

struct ZipStyle {
  bool deflate = false;
  bool zip64 = false;
  bool streamed = false;  // Sizes follow the data.
  bool checksums = true;
};
std::string ZipArchive(const std::vector<std::pair<std::string, std::string>>& entries,
                       const ZipStyle& style = {});

// Files with one float32 storage, "0".
std::string ZipFile(std::string_view pickle_body, std::string storage, const ZipStyle& style = {});
std::string LegacyFile(std::string_view pickle_body, std::string_view storage);

std::string SafetensorsFile(std::string_view header, std::string_view data);

// A valid checkpoint with every kind of value and every element type.
PyValue EveryKindOfValue();

std::vector<std::string> ZipSeeds();
std::vector<std::string> PickleSeeds();
std::vector<std::string> SafetensorsSeeds();

}  // namespace libreyolo::samples

#endif  // LIBREYOLO_CHECKPOINT_FUZZ_SAMPLES_H_
