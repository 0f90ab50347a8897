# Freed memory is overwritten, and not kept in the thread's cache, so that any use of it shows.
set(poison MALLOC_PERTURB_=165 GLIBC_TUNABLES=glibc.malloc.tcache_count=0)
strand_test(freed_in_use RANKS 2 PATHS shm shm-tiny tcp INTERNAL ENV ${poison})
strand_test(any_time)
strand_test(last_use INTERNAL TIMEOUT 60 ENV STRAND_TIDY_MILLISECONDS=10 ${poison})
strand_test(given_back HEAVY)
strand_test(crowds RANKS 2 PATHS shm HEAVY)
