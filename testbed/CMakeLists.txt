sofrito_layer(testbed USES sf_policies sf_sim sf_gpu_backend sf_analysis)
# The build id is part of a run's identity.
target_link_options(sf_testbed INTERFACE LINKER:--build-id)
sofrito_ship(checks check/workloads/*)
