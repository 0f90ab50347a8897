strand_test(choices INTERNAL)
strand_test(traffic RANKS 2 INTERNAL PATHS tcp tcp-tiny sockets sockets-tiny ucx)
strand_test(one_sided RANKS 2 INTERNAL PATHS tcp tcp-tiny sockets sockets-tiny ucx)
strand_test(outsider RANKS 2 INTERNAL PATHS tcp sockets ucx)

include(Fuzzer.cmake)
