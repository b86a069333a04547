// Who may connect: the server's own user, and the members of one group if it is named.
#ifndef SF_SERVE_SHM_ACCESS_H
#define SF_SERVE_SHM_ACCESS_H

#include "base/error.h"

#include <sys/types.h>

typedef struct sf_access {
    uid_t user;
    bool has_group;
    gid_t group;
} sf_access;

// `group` is a name, a number or NULL.
bool sf_access_init(sf_access *access, const char *group, sf_error *error);

// Asks the kernel who connected the socket. The error is for that client.
bool sf_access_check(const sf_access *access, int socket, sf_error *error);

#endif
