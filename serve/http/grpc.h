// gRPC is left out. Its clients cannot read an HTTP/1.1 response that says so, and they try again
// for ever after a bare refusal in HTTP/2, so their calls get a gRPC status.
#ifndef SF_SERVE_HTTP_GRPC_H
#define SF_SERVE_HTTP_GRPC_H

// If a new connection starts with the preface of HTTP/2, takes it over, and leaves in its place a
// file that cannot be read. It does not wait.
void sf_grpc_turn_away(int socket);

#endif
