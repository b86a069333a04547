// gRPC is left out, and its clients cannot read an HTTP/1.1 response that says so.
#ifndef SF_SERVE_HTTP_GRPC_H
#define SF_SERVE_HTTP_GRPC_H

// If a new connection starts with the preface of HTTP/2, says why not in that protocol, and ends
// the connection. It reads nothing, and does not wait.
void sf_grpc_turn_away(int socket);

#endif
