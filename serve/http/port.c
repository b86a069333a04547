#include "serve/http/port.h"

#include "base/text.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SILENCE_SECONDS = 1, LAST_PORT = 65535 };

static struct addrinfo *resolve(const char *address, sf_error *error) {
    const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
    if (!*port || port[strspn(port, "0123456789")] || strtol(port, NULL, 10) > LAST_PORT) {
        sf_error_set(error, SF_ERROR_INPUT,
                     "\"%.200s\" has no port from 0 to %d; write 8000, 0.0.0.0:8000 or [::1]:8000",
                     address, LAST_PORT);
        return NULL;
    }
    char host[NI_MAXHOST] = "127.0.0.1";
    if (colon && colon > address) {
        int brackets = *address == '[' && colon[-1] == ']';
        snprintf(host, sizeof host, "%.*s", (int)(colon - address) - 2 * brackets,
                 address + brackets);
    }
    struct addrinfo *found = NULL;
    int status = getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (status != 0)
        sf_error_set(error, SF_ERROR_INPUT,
                     "cannot find the address \"%.200s\": %s; give one of this machine's", host,
                     gai_strerror(status));
    return found;
}

// A connection is accepted once its first bytes have come, so that they can be looked at.
static int listen_at(const struct addrinfo *at) {
    int listener = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 ||
        (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
         setsockopt(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){SILENCE_SECONDS},
                    sizeof(int)) == 0 &&
         bind(listener, at->ai_addr, at->ai_addrlen) == 0 && listen(listener, SOMAXCONN) == 0))
        return listener;
    int reason = errno;
    close(listener);
    errno = reason;
    return -1;
}

static char *url_of(int listener) {
    struct sockaddr_storage own;
    socklen_t length = sizeof own;
    char host[NI_MAXHOST], port[NI_MAXSERV];
    if (getsockname(listener, (struct sockaddr *)&own, &length) != 0 ||
        getnameinfo((struct sockaddr *)&own, length, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return NULL;
    return strchr(host, ':') ? sf_format("http://[%s]:%s", host, port)
                             : sf_format("http://%s:%s", host, port);
}

static bool is_loopback(const char *url) {
    return strstr(url, "//127.") || strstr(url, "//[::1]");
}

int sf_port_open(const char *address, char **url, const sf_warnings *warnings, sf_error *error) {
    struct addrinfo *found = resolve(address, error);
    if (!found) return -1;
    int listener = listen_at(found);
    if (listener < 0)
        sf_error_set(error, SF_ERROR_SYSTEM, "cannot listen on %.200s: %s; choose another %s",
                     address, strerror(errno), errno == EADDRNOTAVAIL ? "address" : "port");
    freeaddrinfo(found);
    if (listener < 0) return -1;
    if (!(*url = url_of(listener))) {
        sf_no_memory(error);
        close(listener);
        return -1;
    }
    if (!is_loopback(*url))
        sf_warn(warnings,
                "%s has no authentication and no encryption, so anyone who can reach it can run "
                "the models; put a reverse proxy in front, as docs/http.md shows",
                *url);
    return listener;
}
