// Marks arithmetic that is compiled for both the CPU and the GPU.
#ifndef QUANT_HOST_DEVICE_H_
#define QUANT_HOST_DEVICE_H_

#ifdef __CUDACC__
#define LY_HOST_DEVICE __host__ __device__
#else
#define LY_HOST_DEVICE
#endif

#endif  // QUANT_HOST_DEVICE_H_
