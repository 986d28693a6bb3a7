foreach(sample struct_array existing_rows add_multiply row_totals clone_tree broken_pointer
               streaming neighbours device_tree)
  umnest_sample(${sample} ${sample}.cu)
endforeach()
