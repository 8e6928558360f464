// The back end "cuda". This header needs neither LibTorch nor CUDA.
#ifndef LIBREYOLO_BACKENDS_TORCH_CUDA_CUDA_H_
#define LIBREYOLO_BACKENDS_TORCH_CUDA_CUDA_H_

namespace libreyolo::gpu {

// Registers it, with the CUDA kernels and the survey of GPUs. Touches no GPU.
void EnableCuda();

}  // namespace libreyolo::gpu

#endif  // LIBREYOLO_BACKENDS_TORCH_CUDA_CUDA_H_
