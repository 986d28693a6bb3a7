target_sources(umnest_objects PRIVATE
  advice.c allocate.c arena.c blocks.c budget.c holds.c known.c locate.c move.c
  owners.c prefetch.c ranges.c slabs.c spans.c verify.c)
