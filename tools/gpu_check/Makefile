# Builds gpu_check against this machine's torch and CUDA toolkit, and runs it: make -j
# sources.mk, which Bazel wrote, lists what is compiled here. The rest comes built.
include sources.mk

PYTHON ?= python3
NVCC ?= nvcc
ARCH ?= $(if $(shell nvidia-smi -L 2>/dev/null | grep ^GPU),native,sm_80)
ifndef TORCH
TORCH := $(shell $(PYTHON) -c "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])")
endif
CUDA := $(abspath $(dir $(realpath $(shell command -v $(NVCC))))..)

FLAGS := -std=c++20 -O1 -DNDEBUG -Isrc $(addprefix -isystem ,$(INCLUDES))
CXXFLAGS := $(FLAGS) -DLIBREYOLO_CUDA -ffp-contract=off -isystem $(TORCH)/include -isystem $(TORCH)/include/torch/csrc/api/include \
  -isystem $(TORCH)/../nvidia/nccl/include -isystem $(CUDA)/include
OBJECTS := $(SOURCES:%=build/%.o)

run: gpu_check
	./gpu_check parity
	./gpu_check tf32
	./gpu_check speed build | $(PYTHON) peer.py build

sanitize: gpu_check
	compute-sanitizer --error-exitcode 1 ./gpu_check parity

gpu_check: $(OBJECTS)
	$(CXX) -o $@ $^ -Wl,--start-group $(ARCHIVES) -Wl,--end-group -Wl,--no-as-needed $(wildcard lib/*) \
	  -L$(TORCH)/lib -ltorch_cuda -lc10_cuda -ltorch_cpu -lc10 -L$(CUDA)/lib64 -L$(CUDA)/lib -lcudart_static -ldl -lrt -pthread \
	  -Wl,--exclude-libs,libcudart_static.a,--allow-shlib-undefined,--disable-new-dtags '-Wl,-rpath,$$ORIGIN/lib:$(TORCH)/lib:$(CUDA)/lib64'

build/%.cc.o: src/%.cc
	@mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) -c $< -o $@

build/%.cu.o: src/%.cu
	@mkdir -p $(@D)
	$(NVCC) $(FLAGS) -arch=$(ARCH) --fmad=false -c $< -o $@

.PHONY: run sanitize
