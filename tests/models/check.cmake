# Runs Spin on MODEL with DEFINES in the current folder. A model with a FAULT_ has to fail; any other, to hold.
set(wanted "errors: 0")
set(optimization -O1)
if(DEFINES MATCHES FAULT_)
  set(wanted "errors: 1")
  set(optimization -O0) # the search ends early, so compiling takes most of the time
endif()
execute_process(COMMAND ${SPIN} ${DEFINES} -a ${MODEL} COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${CC} ${optimization} -w -DSAFETY -DNOFAIR -DMEMLIM=1000 -o pan pan.c
                COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ./pan -m10000 -w23 -n OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
if(NOT output MATCHES "${wanted}" OR output MATCHES "depth too small|MEMLIM|out of memory")
  message(FATAL_ERROR "wanted '${wanted}' from a full search:\n${output}")
endif()
message("${output}")
