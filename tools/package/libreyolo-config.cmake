get_filename_component(_libreyolo_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
if(NOT TARGET libreyolo::libreyolo)
  add_library(libreyolo::libreyolo SHARED IMPORTED)
  set_target_properties(libreyolo::libreyolo PROPERTIES
    IMPORTED_LOCATION "${_libreyolo_root}/lib/libreyolo.so"
    IMPORTED_SONAME libreyolo.so
    INTERFACE_INCLUDE_DIRECTORIES "${_libreyolo_root}/include")
endif()
