# For Open MPI: any user, any number of cores, and nothing beyond this machine.
set(ENV{OMPI_ALLOW_RUN_AS_ROOT} 1)
set(ENV{OMPI_ALLOW_RUN_AS_ROOT_CONFIRM} 1)
set(ENV{OMPI_MCA_plm_rsh_agent} false)
set(ENV{OMPI_MCA_oob_tcp_if_include} lo)
set(ENV{OMPI_MCA_pml} ob1)
set(ENV{OMPI_MCA_btl} self,vader)
set(ENV{OMPI_MCA_btl_vader_single_copy_mechanism} none)
# Runs that share a session folder race to make and to remove it.
cmake_path(GET PROGRAM FILENAME name)
set(session ${CMAKE_CURRENT_BINARY_DIR}/${name}.session)
file(MAKE_DIRECTORY ${session})
set(ENV{OMPI_MCA_orte_tmpdir_base} ${session})
set(ENV{ASAN_OPTIONS} $ENV{ASAN_OPTIONS}:detect_leaks=0) # MPI keeps memory to the end
