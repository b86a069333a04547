sofrito_layer(workloads USES sf_database dep::gsl)
sofrito_ship(examples examples/*)
