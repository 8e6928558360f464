#include "libreyolo/backends/torch/session.h"

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <c10/core/GradMode.h>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/gpu_memory.h"

namespace libreyolo::aten {
namespace {

View ViewOf(const at::Tensor& tensor) {
  return {tensor.data_ptr<float>(), {tensor.sizes().vec(), tensor.strides().vec()}};
}

class ForwardSession : public Session {
 public:
  ForwardSession(const Forward& forward, ImageSize size)
      : forward_(forward),
        images_(at::empty({1, size.height, size.width, 3}).permute({0, 3, 1, 2})) {
    inputs_ = {ViewOf(images_)};
  }

  absl::Status Run(ThreadPool&, std::span<double>) override {
    const c10::NoGradGuard no_gradients;
    results_ = forward_(images_);
    outputs_.clear();
    for (at::Tensor& result : results_) {
      result = result.to(at::kFloat).contiguous();
      outputs_.push_back(ViewOf(result));
    }
    return absl::OkStatus();
  }

 private:
  const Forward& forward_;
  at::Tensor images_;
  std::vector<at::Tensor> results_;
};

}  // namespace

absl::Status Guarded(absl::FunctionRef<absl::Status()> work) {
  try {
    return work();
  } catch (const c10::OutOfMemoryError&) {
    return absl::ResourceExhaustedError(kGpuOutOfMemory);
  } catch (const c10::Error& error) {
    return absl::InternalError(absl::StrCat("LibTorch failed: ", error.what_without_backtrace()));
  } catch (const std::exception& error) {
    return absl::InternalError(absl::StrCat("LibTorch failed: ", error.what()));
  }
}

absl::Status UseForward(const Forward& forward, ImageSize size, int threads, Executable::User use) {
  return Guarded([&] {
    if (at::get_num_threads() != threads) at::set_num_threads(threads);
    ForwardSession session(forward, size);
    return use(session);
  });
}

}  // namespace libreyolo::aten
