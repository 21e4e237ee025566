# It spends its time in the library, so optimising it further only slows the build.
add_compile_options(-O1)
add_executable(simulation flows_story.cc machine.cc main.cc oracle.cc runner.cc sinks_story.cc sources_story.cc story.cc)
target_link_libraries(simulation PRIVATE lakeload_commands)
add_test(NAME simulation COMMAND simulation 1 2000)
foreach(bug late-data late-ledger)
  add_test(NAME simulation_catches_${bug} COMMAND simulation 1 2000 ${bug})
  set_tests_properties(simulation_catches_${bug} PROPERTIES PASS_REGULAR_EXPRESSION "failed: a commit names missing bytes")
endforeach()

add_test(NAME simulation_of_flows COMMAND simulation 1000000001 1000000200)
add_test(NAME simulation_catches_blind-stream COMMAND simulation 1000000001 1000000200 blind-stream)
add_test(NAME simulation_catches_blind-merge COMMAND simulation 1000000001 1000000200 blind-merge)
set_tests_properties(simulation_catches_blind-stream PROPERTIES
                     PASS_REGULAR_EXPRESSION "failed: the rows after a STREAMING UPDATE are not the model's")
set_tests_properties(simulation_catches_blind-merge PROPERTIES
                     PASS_REGULAR_EXPRESSION "failed: the rows after a MERGE are not the model's")

add_test(NAME simulation_of_sinks COMMAND simulation 2000000001 2000000100)
add_test(NAME simulation_catches_blind-sink COMMAND simulation 2000000001 2000000100 blind-stream)
set_tests_properties(simulation_catches_blind-sink PROPERTIES PASS_REGULAR_EXPRESSION "failed: .*(model's|file's rows)")
