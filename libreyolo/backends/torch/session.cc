#include "libreyolo/backends/torch/session.h"

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <c10/core/GradMode.h>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/gpu_memory.h"
#include "libreyolo/base/status.h"

namespace libreyolo::aten {
namespace {

class ForwardSession : public Session {
 public:
  ForwardSession(Forward forward, const Shape& input, int threads)
      : forward_(std::move(forward)), threads_(threads), images_(EmptyInput(input, at::kFloat)) {
    inputs_ = {ViewOf(images_)};
    bytes_ = static_cast<int64_t>(images_.nbytes());
  }

  absl::Status Run(ThreadPool&, std::span<double>) override {
    return Guarded([&] {
      if (at::get_num_threads() != threads_) at::set_num_threads(threads_);
      const c10::NoGradGuard no_gradients;
      results_ = forward_(images_);
      outputs_.clear();
      for (at::Tensor& result : results_) {
        result = result.to(at::kFloat).contiguous();
        outputs_.push_back(ViewOf(result));
      }
      return absl::OkStatus();
    });
  }

 private:
  const Forward forward_;
  const int threads_;
  at::Tensor images_;
  std::vector<at::Tensor> results_;
};

}  // namespace

at::Tensor EmptyInput(const Shape& shape, at::TensorOptions options) {
  if (shape.size() != 4) return at::empty(shape, options);
  return at::empty({shape[0], shape[2], shape[3], shape[1]}, options).permute({0, 3, 1, 2});
}

absl::Status Guarded(absl::FunctionRef<absl::Status()> work) {
  try {
    return work();
  } catch (const c10::OutOfMemoryError&) {
    return GpuOutOfMemory();
  } catch (const c10::Error& error) {
    return absl::InternalError(absl::StrCat("LibTorch failed: ", error.what_without_backtrace()));
  } catch (const std::exception& error) {
    return absl::InternalError(absl::StrCat("LibTorch failed: ", error.what()));
  }
}

TensorView ViewOf(const at::Tensor& tensor) {
  return TensorView::Of({tensor.data_ptr<float>(), {tensor.sizes().vec(), tensor.strides().vec()}});
}

absl::StatusOr<std::unique_ptr<Session>> NewForwardSession(Forward forward, const Shape& input,
                                                           int threads) {
  std::unique_ptr<Session> session;
  LY_RETURN_IF_ERROR(Guarded([&] {
    session = std::make_unique<ForwardSession>(std::move(forward), input, threads);
    return absl::OkStatus();
  }));
  return session;
}

}  // namespace libreyolo::aten
