#include "base/shipped.h"

#include "base/array.h"
#include "base/text.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool is_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && !S_ISDIR(status.st_mode);
}

// The program or shared library that holds this code.
static char *own_path(void) {
    static const char anchor = 0;
    Dl_info info;
    struct link_map *map = NULL;
    bool in_library = dladdr1(&anchor, &info, (void **)&map, RTLD_DL_LINKMAP) && map->l_name[0];
    return realpath(in_library ? map->l_name : "/proc/self/exe", NULL);
}

static char *find_root(void) {
    const char *chosen = getenv("SOFRITO_DATA");
    if (chosen && *chosen) return strdup(chosen);
    static const char *const places[] = {"share/sofrito", "../share/sofrito", "../../share/sofrito",
                                         SF_BUILD_DATA};
    char *self = own_path(), *root = NULL;
    for (size_t i = 0; i < SF_COUNT(places) && !root; i++) {
        char *place = sf_path_beside(self ? self : "", places[i]);
        if (place && is_folder(place)) root = realpath(place, NULL);
        free(place);
    }
    free(self);
    return root;
}

char *sf_shipped_folder(const char *folder, sf_error *error) {
    char *root = find_root();
    char *path = root ? sf_format("%s/%s", root, folder) : NULL;
    char *plain = path && is_folder(path) ? realpath(path, NULL) : NULL;
    free(root);
    free(path);
    if (plain) return plain;
    sf_fail(error, "cannot find Sofrito's %s; set SOFRITO_DATA to its share/sofrito folder",
            folder);
    return NULL;
}

bool sf_shipped_list(const char *folder, const char *suffix, glob_t *paths, sf_error *error) {
    char *path = sf_shipped_folder(folder, error);
    if (!path) return false;
    // Every byte of the folder is escaped, since it may hold glob's own characters.
    size_t length = strlen(path), size = 2 * length + strlen(suffix) + sizeof "/*", used = 0;
    char *pattern = malloc(size);
    int status = GLOB_NOSPACE;
    if (pattern) {
        for (size_t i = 0; i < length; i++) {
            if (path[i] != '/') pattern[used++] = '\\';
            pattern[used++] = path[i];
        }
        snprintf(pattern + used, size - used, "/*%s", suffix);
        status = glob(pattern, 0, NULL, paths);
    }
    if (status != 0) sf_fail(error, "%s: found no %s files", path, suffix);
    free(pattern);
    free(path);
    return status == 0;
}

static void explain_missing(const char *folder, const char *name, const char *suffix,
                            sf_error *error) {
    glob_t paths;
    if (!sf_shipped_list(folder, suffix, &paths, error)) return;
    char list[1024] = "";
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        const char *file = strrchr(paths.gl_pathv[i], '/') + 1;
        size_t used = strlen(list);
        snprintf(list + used, sizeof list - used, "%s%.*s", i ? ", " : "",
                 (int)(strlen(file) - strlen(suffix)), file);
    }
    globfree(&paths);
    sf_bad_input(error, "%s: no such file, and not one of the shipped %s (%s)", name, folder, list);
}

char *sf_shipped_named(const char *folder, const char *name, const char *suffix, sf_error *error) {
    char *root = sf_shipped_folder(folder, error);
    if (!root) return NULL;
    char *path = sf_format("%s/%s%s", root, name, suffix);
    free(root);
    if (path && is_file(path)) return path;
    if (path)
        explain_missing(folder, name, suffix, error);
    else
        sf_no_memory(error);
    free(path);
    return NULL;
}

char *sf_shipped_find(const char *folder, const char *name, const char *suffix, sf_error *error) {
    if (is_file(name)) {
        char *path = strdup(name);
        if (!path) sf_no_memory(error);
        return path;
    }
    if (!strchr(name, '/')) return sf_shipped_named(folder, name, suffix, error);
    sf_bad_input(error, "%s: %s", name, is_folder(name) ? "is a folder" : "no such file");
    return NULL;
}
