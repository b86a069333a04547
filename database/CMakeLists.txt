sofrito_layer(database USES sf_traces sf_devices dep::sqlite3 Threads::Threads)
