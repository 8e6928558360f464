#ifndef LIBREYOLO_BASE_BUSY_THREAD_H_
#define LIBREYOLO_BASE_BUSY_THREAD_H_

namespace libreyolo {

// While it lives, the shared thread pool leaves a core to the thread that made it, even between
// that thread's jobs. Otherwise the pool's workers would compete with it whenever it decodes an
// image.
class BusyThread {
 public:
  BusyThread();
  BusyThread(const BusyThread&) = delete;
  ~BusyThread();
};

}  // namespace libreyolo

#endif  // LIBREYOLO_BASE_BUSY_THREAD_H_
