// Finds the state dicts in a trainer's checkpoint.
#ifndef LIBREYOLO_WEIGHTS_CANDIDATES_H_
#define LIBREYOLO_WEIGHTS_CANDIDATES_H_

#include <string>
#include <vector>

#include "libreyolo/base/tensor.h"
#include "libreyolo/checkpoint/py_value.h"

namespace libreyolo {

struct Candidate {
  std::string key;  // Such as "ema.module". Empty for the top level.
  StateDict tensors;
};

// The ways to read one state dict without the prefixes that wrappers add, averaged weights first.
std::vector<Candidate> WithoutPrefixes(const Candidate& wrapped);

// Those of every dictionary that trainers keep weights in, averaged weights first.
std::vector<Candidate> CandidatesIn(const PyDict& file);

}  // namespace libreyolo

#endif  // LIBREYOLO_WEIGHTS_CANDIDATES_H_
