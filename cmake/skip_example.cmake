# Reports an example whose dependency is missing: as a skipped test too, if there are tests.
function(cuda_events_skip_example name reason)
  message(STATUS "Not building ${name}: ${reason}")
  if(COMMAND cuda_events_skip_test)
    cuda_events_skip_test(${name} "${reason}")
  endif()
endfunction()
