// For hub_test: a library with the operators of the Hub's kernel, made of grid_sample.
#include <ATen/ops/grid_sampler.h>
#include <torch/library.h>

namespace {

using at::Tensor;

Tensor Forward(const Tensor& value, const Tensor& shapes, const Tensor& starts,
               const Tensor& locations, const Tensor& weights, int64_t step) {
  const int64_t batch = value.size(0);
  TORCH_CHECK(batch % step == 0 && batch != 5, "the stand-in fails at batch 5");
  Tensor sum = value.new_zeros({});
  for (int64_t level = 0; level < shapes.size(0); ++level) {
    const auto height = shapes[level][0].item<int64_t>(), width = shapes[level][1].item<int64_t>();
    const Tensor map = value.narrow(1, starts[level].item<int64_t>(), height * width)
                           .permute({0, 2, 3, 1})
                           .flatten(0, 1)
                           .unflatten(2, {height, width});
    const auto by_head = [&](const Tensor& x) {
      return x.select(3, level).transpose(1, 2).flatten(0, 1);
    };
    sum = sum.add(at::grid_sampler(map, by_head(locations).mul(2).sub(1), 0, 0, false)
                      .mul(by_head(weights).unsqueeze(1))
                      .sum(3));
  }
  return sum.reshape({batch, -1, locations.size(1)}).transpose(1, 2).contiguous();
}

std::vector<Tensor> Backward(const Tensor& value, const Tensor& shapes, const Tensor& starts,
                             const Tensor& locations, const Tensor& weights, const Tensor& gradient,
                             int64_t step) {
  const c10::AutoGradMode with_autograd(true);
  std::vector<Tensor> leaves = {value, locations, weights};
  for (Tensor& leaf : leaves) leaf = leaf.detach().requires_grad_();
  Forward(leaves[0], shapes, starts, leaves[1], leaves[2], step).backward(gradient);
  return {leaves[0].grad(), leaves[1].grad(), leaves[2].grad()};
}

}  // namespace

TORCH_LIBRARY(_deformable_detr_test, library) {
  library.def("ms_deform_attn_forward", Forward);
  library.def("ms_deform_attn_backward", Backward);
}
