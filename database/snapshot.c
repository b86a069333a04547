#include "database/snapshot.h"

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

// Format 1 was written with a write-ahead log. Its index, -shm, is made again from the log.
static const char *const journals[] = {"-journal", "-wal"};

typedef struct file_name {
    char text[PATH_MAX + 16];
} file_name;

static file_name name_of(const char *path, const char *suffix) {
    file_name name;
    snprintf(name.text, sizeof name.text, "%s%s", path, suffix);
    return name;
}

static bool has_changed(int file, const struct stat *before) {
    struct stat now;
    return fstat(file, &now) != 0 || now.st_size != before->st_size ||
           now.st_mtim.tv_sec != before->st_mtim.tv_sec ||
           now.st_mtim.tv_nsec != before->st_mtim.tv_nsec;
}

// These three give 0, EAGAIN if a file changed while it was read, or another errno.
static int send_to(int from, const char *to) {
    int out = open(to, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (out < 0) return errno;
    ssize_t sent;
    while ((sent = sendfile(out, from, NULL, 1 << 30)) > 0) continue;
    int number = sent < 0 ? errno : 0;
    return close(out) != 0 && !number ? errno : number;
}

static int copy_journal(const char *from, const char *to) {
    unlink(to);
    int in = open(from, O_RDONLY | O_CLOEXEC);
    if (in < 0) return errno == ENOENT ? 0 : errno;
    struct stat before;
    int number = fstat(in, &before) == 0 ? send_to(in, to) : errno;
    if (!number && has_changed(in, &before)) number = EAGAIN;
    close(in);
    return number;
}

static int copy_files(const char *from, const char *to) {
    int in = open(from, O_RDONLY | O_CLOEXEC);
    if (in < 0) return errno;
    struct stat before;
    int number = fstat(in, &before) == 0 ? send_to(in, to) : errno;
    for (size_t i = 0; !number && i < SF_COUNT(journals); i++)
        number = copy_journal(name_of(from, journals[i]).text, name_of(to, journals[i]).text);
    if (!number && has_changed(in, &before)) number = EAGAIN;
    close(in);
    return number;
}

char *sf_snapshot_take(const char *path, int64_t patience_ns, sf_error *error) {
    const char *chosen = getenv("TMPDIR"), *parent = chosen && *chosen ? chosen : "/tmp";
    file_name folder = name_of(parent, "/sofrito-XXXXXX");
    char *copy = mkdtemp(folder.text) ? sf_format("%s/copy.db", folder.text) : NULL;
    int number = copy ? copy_files(path, copy) : errno;
    for (int64_t start_ns = sf_clock_ns();
         copy && number == EAGAIN && sf_clock_ns() - start_ns < patience_ns;)
        number = copy_files(path, copy);
    if (copy && !number) return copy;
    sf_snapshot_discard(copy);
    if (number == EAGAIN)
        sf_fail(error,
                "it changes too fast to be read from here; try again once its writer has ended");
    else
        sf_fail(error,
                "it can be read only through a copy, which cannot be made in %s: %s; set TMPDIR to "
                "a folder with room for it",
                parent, strerror(number));
    return NULL;
}

void sf_snapshot_discard(char *copy) {
    if (!copy) return;
    for (size_t i = 0; i < SF_COUNT(journals); i++) unlink(name_of(copy, journals[i]).text);
    unlink(name_of(copy, "-shm").text);
    unlink(copy);
    *strrchr(copy, '/') = '\0';
    rmdir(copy);
    free(copy);
}
