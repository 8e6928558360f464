// What needs LibTorch. Linking this adds most of a second to the start of a program.
#ifndef LIBREYOLO_TORCH_H_
#define LIBREYOLO_TORCH_H_

namespace libreyolo {

// Lets models train and load with `backend = "torch"`, and TorchScript be written and loaded. With
// --config=cuda, also lets them run on a GPU. Thread-safe.
void EnableTorch();

}  // namespace libreyolo

#endif  // LIBREYOLO_TORCH_H_
