// A pickle reader for untrusted data. It builds plain values and runs nothing.
#ifndef LIBREYOLO_CHECKPOINT_PICKLE_READER_H_
#define LIBREYOLO_CHECKPOINT_PICKLE_READER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/base/io/byte_source.h"
#include "libreyolo/checkpoint/py_value.h"
#include "libreyolo/checkpoint/storage.h"

namespace libreyolo {

struct Unpickled {
  PyValue value;  // Its tensors have no elements until LoadStorages has run on `storages`.
  std::vector<Storage> storages;
  std::vector<std::string> foreign_names;
  int64_t end = 0;  // The offset just past the pickle.
};

// Reads the pickle that starts at `offset`. Classes that are not plain data are refused unless
// `allow_stand_ins` is set.
absl::StatusOr<Unpickled> ReadPickle(const ByteSource& source, int64_t offset,
                                     bool allow_stand_ins);

}  // namespace libreyolo

#endif  // LIBREYOLO_CHECKPOINT_PICKLE_READER_H_
