cmake_minimum_required(VERSION 3.16)
project(detect C CXX)

# Configure with -DCMAKE_PREFIX_PATH=<the unpacked archive>.
find_package(libreyolo REQUIRED)
add_executable(detect detect.c)
target_link_libraries(detect PRIVATE libreyolo::libreyolo)

add_executable(detect_cpp detect.cc)
target_link_libraries(detect_cpp PRIVATE libreyolo::libreyolo)
