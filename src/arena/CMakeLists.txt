target_sources(umnest_objects PRIVATE
  advice.c allocate.c allocations.c arena.c budget.c directory.c hints.c holds.c journey.c known.c
  lanes.c loans.c locate.c move.c owners.c pages.c prefetch.c ranges.c reach.c redirect.c runs.c
  slabs.c spans.c strict.c transit.c trim.c verify.c view.c)
