target_sources(umnest_objects PRIVATE
  audit.c borrow.c check.c clone.c depth_first.c exchange.c fence.c fields.c fill.c graph.c join.c
  layout.c ledger.c memo.c originals.c path.c retrace.c update.c walk.c)
