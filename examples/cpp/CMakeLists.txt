cmake_minimum_required(VERSION 3.20)
project(load_folder LANGUAGES CXX)

find_package(lakeload 0.1 REQUIRED)
add_executable(load_folder load_folder.cc)
target_link_libraries(load_folder PRIVATE lakeload::lakeload)
