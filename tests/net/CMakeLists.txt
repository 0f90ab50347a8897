include(../launch/Scripts.cmake)
list(APPEND sanitizer_environment ${libfabric_leaks})

# hwloc's optional PCI plugin leaks, and is unloaded before a suppression could name it.
strand_test(choices INTERNAL ENV HWLOC_PLUGINS_BLACKLIST=hwloc_pci)
strand_test(traffic RANKS 2 INTERNAL PATHS tcp tcp-tiny sockets sockets-tiny ucx ${standin_profiles})
strand_test(one_sided RANKS 2 INTERNAL PATHS tcp tcp-tiny sockets sockets-tiny ucx ${standin_profiles})
strand_test(refusals RANKS 2 INTERNAL PATHS tcp sockets ucx ${standin_profiles})
strand_test(outsider RANKS 2 INTERNAL PATHS tcp sockets ucx)
strand_test(aftermath RANKS 2 PATHS tcp ucx ENV STRAND_NET_TIMEOUT=1)
strand_test(mixed RANKS 4 INTERNAL PATHS tcp ENV STRAND_TRANSPORT=auto STRAND_SIMULATED_NODES=2)
if(STRAND_UCX AND STRAND_SANITIZE STREQUAL none) # UCX's hooks on the allocator fight the sanitizers'
  strand_test(mixed SUFFIX ucx RANKS 4 INTERNAL PATHS tcp NO_HARDWARE ARGS ucx
              ENV STRAND_TRANSPORT=auto STRAND_NETWORK=ucx STRAND_SIMULATED_NODES=2 UCX_TLS=tcp)
endif()

strand_test_program(silence OFF target)
strand_script_test(providers PATH tcp)

include(Fuzzer.cmake)
