#include "kernels/gate/trial.h"

#include <algorithm>
#include <exception>

#include "absl/strings/str_cat.h"
#include "kernels/common/cpu_features.h"
#include "kernels/common/test_data.h"
#include "libreyolo/base/cpu.h"

namespace libreyolo::kernels {

int Trial::Size(std::initializer_list<int> sizes) {
  constexpr int kLargestInProbe = 33;  // Two of the widest vectors, and a tail.
  const auto end = many_ ? sizes.end() : std::ranges::upper_bound(sizes, kLargestInProbe);
  return sizes.begin()[random_() % std::max<size_t>(1, end - sizes.begin())];
}

void Trial::Compare(std::string_view description, double tolerance, const Tensor& output,
                    Run reference, Run kernel) {
  const auto copy = [&] { return Tensor::FromFloats(output.shape(), output.floats()); };
  const Tensor before = copy();
  const auto result = [&](Run run, ThreadPool& pool) {
    std::ranges::copy(before.floats(), output.floats().begin());
    run(pool);
    return copy();
  };
  ThreadPool one(1);
  const Tensor want = result(reference, many_ ? *many_ : one);
  const auto check = [&](std::string_view instruction_set) {
    if (!fault_.empty()) return;
    const Tensor got = result(kernel, one);
    if (const double error = LargestError(got, want); error > tolerance) {
      fault_ = absl::StrCat("with an error of ", error, " where ", tolerance, " is allowed");
    } else if (many_ && LargestError(result(kernel, *many_), got) != 0) {
      fault_ = "as its result depends on the number of threads";
    }
    if (fault_.empty()) return;
    absl::StrAppend(&fault_, " (", description, "; ", instruction_set, "; seed ", round_, ")");
  };
  if (many_) {
    ForEachInstructionSet(check);
  } else {
    check(CpuFeaturesName(ActiveCpuFeatures()));
  }
  compared_ = true;
}

std::string FindFault(Trial::Effort effort, const std::function<void(Trial&)>& try_one_case) {
  constexpr int kDrawsPerCase = 32;  // For kernels that accept few shapes.
  const ScopedFlushDenormals flush;  // As in a model's run.
  ThreadPool many(effort.thorough ? 3 : 1);
  int compared = 0;
  for (int round = 0; compared < effort.cases && round < effort.cases * kDrawsPerCase; ++round) {
    Trial trial(round, effort.thorough ? &many : nullptr);
    try {
      try_one_case(trial);
    } catch (const Trial::Declined&) {
      continue;
    } catch (const std::exception& error) {
      return absl::StrCat("as it threw ", error.what());
    } catch (...) {
      return "as it threw an unknown exception";
    }
    if (!trial.fault().empty()) return trial.fault();
    compared += trial.compared();
  }
  return compared ? "" : "as it accepted none of the cases";
}

int64_t RunnableInstructionSets() { return AvailableCpuFeatures() & ~kExtensions; }

int64_t CurrentInstructionSet() { return ActiveCpuFeatures() & ~kExtensions; }

}  // namespace libreyolo::kernels
