#include "serve/shm/access.h"

#include "base/units.h"

#include <grp.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

bool sf_access_init(sf_access *access, const char *group, sf_error *error) {
    *access = (sf_access){.user = geteuid(), .has_group = group};
    if (!group) return true;
    const struct group *entry = getgrnam(group);
    int64_t number = entry ? entry->gr_gid : 0;
    if (!entry && !(sf_parse_integer(group, &number, error) && number >= 0 && number < UINT32_MAX))
        return sf_bad_input(error, "there is no group \"%.200s\"; `id` lists yours", group);
    access->group = (gid_t)number;
    return true;
}

static bool has_supplementary_group(int socket, gid_t group) {
    socklen_t bytes = NGROUPS_MAX * sizeof group;
    gid_t *groups = malloc(bytes);
    bool found = false;
    if (groups && getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups, &bytes) == 0)
        for (size_t i = 0; i < bytes / sizeof group; i++) found |= groups[i] == group;
    free(groups);
    return found;
}

bool sf_access_check(const sf_access *access, int socket, sf_error *error) {
    struct ucred peer;
    socklen_t bytes = sizeof peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &bytes) != 0)
        return sf_fail(error, "permission denied: it cannot tell who is connecting");
    if (peer.uid == access->user) return true;
    if (!access->has_group)
        return sf_fail(error, "permission denied: it serves only its own user; start it with "
                              "--group to let others in");
    return peer.gid == access->group || has_supplementary_group(socket, access->group) ||
           sf_fail(error, "permission denied: it serves only its own user and group %u",
                   access->group);
}
