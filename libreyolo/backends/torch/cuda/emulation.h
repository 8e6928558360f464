// A stand-in for a GPU: the CUDA back end on the host, with the kernels' host code.
// It covers all but streams, capture and the GPU's own arithmetic. This header needs no LibTorch.
#ifndef LIBREYOLO_BACKENDS_TORCH_CUDA_EMULATION_H_
#define LIBREYOLO_BACKENDS_TORCH_CUDA_EMULATION_H_

namespace libreyolo::gpu {

struct Emulation {
  int captures = 0, fp8_products = 0;  // Counted.
  bool out_of_memory = false;          // Makes the next capture fail.
  bool has_kernels = true;
};

// Makes device "cuda:0" that stand-in, for the whole process.
Emulation& EmulateGpu();

}  // namespace libreyolo::gpu

#endif  // LIBREYOLO_BACKENDS_TORCH_CUDA_EMULATION_H_
