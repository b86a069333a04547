sofrito_layer(database USES sf_traces dep::sqlite3 Threads::Threads)
