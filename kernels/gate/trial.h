// Comparing a kernel with its reference on seeded cases. The build's gate, the parity tests and the
// probe at first use all do it this way, and differ only in effort.
#ifndef KERNELS_GATE_TRIAL_H_
#define KERNELS_GATE_TRIAL_H_

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <random>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "libreyolo/base/tensor.h"
#include "libreyolo/base/thread_pool.h"

namespace libreyolo::kernels {

// One parity case, which a slot's parity function draws and then hands to Compare.
class Trial {
 public:
  struct Effort {
    int cases;
    // Otherwise cases are small, and run on this thread with the instruction set in use.
    bool thorough;
  };
  static constexpr Effort kProbe = {16, false}, kGate = {96, true}, kTest = {400, true};

  // Thrown through a parity function when the kernel does not accept the case.
  struct Declined {};

  // The round is also the seed. Only a thorough trial has `many` threads.
  Trial(int round, ThreadPool* many) : random_(round), round_(round), many_(many) {}

  // Counts up from 0, so `round() % n` covers n variants.
  int round() const { return round_; }
  std::mt19937& random() { return random_; }

  template <class T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }
  // The same, from rising sizes, of which a probe leaves out those over 33.
  int Size(std::initializer_list<int> sizes);

  // Runs each on `output` as it is now and compares all of it, gaps included, by LargestError.
  // If thorough, it does so for each instruction set, and more threads must not change a bit.
  using Run = absl::FunctionRef<void(ThreadPool&)>;
  void Compare(std::string_view description, double tolerance, const Tensor& output, Run reference,
               Run kernel);

  bool compared() const { return compared_; }
  const std::string& fault() const { return fault_; }

 private:
  std::mt19937 random_;
  int round_;
  ThreadPool* many_;
  bool compared_ = false;
  std::string fault_;
};

// Describes the first case that goes wrong, or returns nothing. Declined cases do not count, and
// declining them all is a fault. A thorough search changes the instruction set of all threads.
std::string FindFault(Trial::Effort effort, const std::function<void(Trial&)>& try_one_case);

// As Highway's target bits: the one that kernels run on, and all that a thorough search covers.
int64_t CurrentInstructionSet();
int64_t RunnableInstructionSets();

}  // namespace libreyolo::kernels

#endif  // KERNELS_GATE_TRIAL_H_
