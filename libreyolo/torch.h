// What needs LibTorch. Linking this adds most of a second to the start of a program.
#ifndef LIBREYOLO_TORCH_H_
#define LIBREYOLO_TORCH_H_

namespace libreyolo {

// Lets models load with `backend = "torch"`, and TorchScript be written and loaded. Thread-safe.
void EnableTorch();

}  // namespace libreyolo

#endif  // LIBREYOLO_TORCH_H_
