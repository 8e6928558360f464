// For record.py. With no arguments, lists the cases; given one and a folder, writes its inputs.
#include <iostream>

#include "tools/parity/cases.h"

int main(int argc, char** argv) {
  for (const libreyolo::parity::Case& one : libreyolo::parity::AllCases()) {
    if (argc < 3) {
      std::cout << one.name() << "\n";
    } else if (one.name() == argv[1]) {
      ABSL_CHECK_OK(WriteRecordedInputs(one, argv[2]));
    }
  }
}
