# The environment of each test path that uses a network. All but `ofi` stay on loopback.

# Short queues and small pieces, native one-sided operations of every size, refused posts and shared workers.
set(net_tiny ${tiny} STRAND_NET_BATCH_BYTES=256 STRAND_NET_PIECE_BYTES=3000 STRAND_NET_RMA_BYTES=0
    STRAND_NET_QUEUE_DEPTH=2 STRAND_NET_RECEIVE_BUFFERS=2 STRAND_NET_RING_ENTRIES=2 STRAND_FAIL_POST=13
    STRAND_NET_CONTEXTS=2)

set(libfabric_leaks LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_LIST_DIR}/leaks.txt:print_suppressions=0)

set(path_tcp STRAND_TRANSPORT=ofi FI_PROVIDER=tcp ${libfabric_leaks})
set(path_tcp-tiny ${path_tcp} ${net_tiny})
set(path_sockets STRAND_TRANSPORT=ofi FI_PROVIDER=sockets)
set(path_sockets-tiny ${path_sockets} ${net_tiny})
set(path_ucx STRAND_TRANSPORT=ucx UCX_TLS=tcp UCX_NET_DEVICES=lo)
set(path_mixed STRAND_SIMULATED_NODES=2 FI_PROVIDER=tcp ${libfabric_leaks})

# Whatever provider the caller's environment leads to, for a real network.
set(path_ofi STRAND_TRANSPORT=ofi)

# Hardware providers, played by the stand-in of tests/fabrics/standin.
set(standin_profiles cxi efa verbs opx psm3)
set(standin_folder ${PROJECT_BINARY_DIR}/tests/fabrics/standin)
string(JOIN : standin_search ${standin_folder} $ENV{LD_LIBRARY_PATH})
set(standin LD_LIBRARY_PATH=${standin_search} ${libfabric_leaks})
foreach(profile IN LISTS standin_profiles)
  set(path_${profile} STRAND_TRANSPORT=ofi FI_PROVIDER=${profile} STANDIN_PROFILE=${profile} ${standin})
endforeach()
