sofrito_layer(serve USES sf_testbed sf_client dep::microhttpd)
