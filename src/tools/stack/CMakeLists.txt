# The library runs this program, so that no rank loads libdw.
pkg_check_modules(DW REQUIRED IMPORTED_TARGET libdw)
strand_sources(sources "")
add_executable(strand_stack ${sources} ${PROJECT_SOURCE_DIR}/src/core/text.c)
target_include_directories(strand_stack PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(strand_stack PRIVATE -fno-sanitize=thread)
target_link_options(strand_stack PRIVATE -fno-sanitize=thread)
target_link_libraries(strand_stack PRIVATE PkgConfig::DW -l:libstdc++.so.6) # the second for C++ names
set_target_properties(strand_stack PROPERTIES OUTPUT_NAME strand-stack
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/strand)
add_dependencies(mpi_abi strand_stack)
install(TARGETS strand_stack RUNTIME DESTINATION lib/strand)
