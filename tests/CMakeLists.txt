include(support/Tests.cmake)

file(GLOB chapters CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(chapter IN LISTS chapters)
  cmake_path(GET chapter PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
