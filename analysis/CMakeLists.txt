sofrito_layer(analysis USES sf_database dep::gsl)
