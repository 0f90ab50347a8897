target_sources(strand_endpoints PRIVATE first.c)
