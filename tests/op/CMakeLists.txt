foreach(vectors widest avx2 portable)
  strand_test(kernels SUFFIX ${vectors} ENV STRAND_REDUCE_VECTORS=${vectors})
endforeach()
strand_test(operations)
