#include "client/protocol.h"

#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_NAME = 80 };

bool sf_address_of(const char *name, sf_address *address, sf_error *error) {
    size_t length = strlen(name);
    if (length == 0 || length > LONGEST_NAME || strchr(name, '/'))
        return sf_bad_input(error, "\"%.200s\" cannot name a server; use 1 to %d bytes and no /",
                            name, LONGEST_NAME);
    *address = (sf_address){.socket.sun_family = AF_UNIX};
    char *path = address->socket.sun_path + 1;
    int written = snprintf(path, sizeof address->socket.sun_path - 1, "sofrito/%s", name);
    address->length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)written);
    return true;
}

typedef union one_file {
    char bytes[CMSG_SPACE(sizeof(int))];
    struct cmsghdr header;
} one_file;

bool sf_welcome_send(int socket, const sf_welcome *welcome, int file) {
    struct iovec data = {(void *)welcome, sizeof *welcome};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
    one_file control = {0};
    if (file >= 0) {
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(sizeof file);
        memcpy(CMSG_DATA(&control.header), &file, sizeof file);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof *welcome;
}

bool sf_welcome_receive(int socket, sf_welcome *welcome, int *file) {
    *welcome = (sf_welcome){0};
    *file = -1;
    one_file control = {0};
    struct iovec data = {welcome, sizeof *welcome};
    struct msghdr message = {.msg_iov = &data,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    // A server that refuses without reading the hello resets the socket; its answer comes next.
    ssize_t length;
    while ((length = recvmsg(socket, &message, MSG_CMSG_CLOEXEC)) < 0)
        if (errno != EINTR && errno != ECONNRESET) return false;
    if (message.msg_controllen > 0 && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(file, CMSG_DATA(&control.header), sizeof *file);
    welcome->refusal[sizeof welcome->refusal - 1] = '\0';
    if (length == 0) errno = ECONNRESET;
    return length > 0;
}

void sf_place_buffers(const sf_catalogue_header *catalogue, uint32_t model, char *slot,
                      void **buffers) {
    const sf_catalogue_model *entry = &catalogue->models[model];
    const uint64_t *sizes = sf_catalogue_sizes(catalogue, model);
    for (uint32_t i = 0; i < entry->input_count + entry->output_count; i++) {
        buffers[i] = slot;
        slot += sf_buffer_room(sizes[i]);
    }
}
