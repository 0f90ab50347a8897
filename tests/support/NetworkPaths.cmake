# The environment of each test path that uses a network. All of them stay on loopback.
set(path_tcp STRAND_TRANSPORT=ofi FI_PROVIDER=tcp)
set(path_tcp-tiny ${path_tcp} ${tiny})
set(path_sockets STRAND_TRANSPORT=ofi FI_PROVIDER=sockets)
set(path_sockets-tiny ${path_sockets} ${tiny})
set(path_ucx STRAND_TRANSPORT=ucx UCX_TLS=tcp,self UCX_NET_DEVICES=lo)
set(path_mixed STRAND_SIMULATED_NODES=2 FI_PROVIDER=tcp)
