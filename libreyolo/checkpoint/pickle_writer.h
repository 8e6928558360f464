// Writes the pickles that torch.load accepts with weights_only=True: protocol 2, and few names.
#ifndef LIBREYOLO_CHECKPOINT_PICKLE_WRITER_H_
#define LIBREYOLO_CHECKPOINT_PICKLE_WRITER_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/base/tensor.h"
#include "libreyolo/checkpoint/py_value.h"

namespace libreyolo {

struct Pickled {
  std::string bytes;
  std::vector<Tensor> storages;  // The key of each is its index. Tied tensors share one.
};

// Fails on a stand-in.
absl::StatusOr<Pickled> WritePickle(const PyValue& value);

}  // namespace libreyolo

#endif  // LIBREYOLO_CHECKPOINT_PICKLE_WRITER_H_
