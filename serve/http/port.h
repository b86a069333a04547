// The TCP port on which a server takes HTTP connections.
#ifndef SF_SERVE_HTTP_PORT_H
#define SF_SERVE_HTTP_PORT_H

#include "base/error.h"

// `address` is [ADDRESS:]PORT. Port 0 takes any that is free. Gives the listening socket and its
// URL, which the caller frees, or -1. Warns if other machines may be able to reach it.
int sf_port_open(const char *address, char **url, const sf_warnings *warnings, sf_error *error);

#endif
