// Finds the files that ship with Sofrito: devices, examples, profiles, step_costs and include.
// They are in $SOFRITO_DATA, else in share/sofrito beside or above the program or library.
#ifndef SF_BASE_SHIPPED_H
#define SF_BASE_SHIPPED_H

#include "base/error.h"

#include <glob.h>

// The path of a shipped folder. The caller frees it.
char *sf_shipped_folder(const char *folder, sf_error *error);

// The path of the shipped FOLDER/NAME.SUFFIX. The caller frees it. The error lists the names.
char *sf_shipped_named(const char *folder, const char *name, const char *suffix, sf_error *error);

// The same, unless `name` is itself a file.
char *sf_shipped_find(const char *folder, const char *name, const char *suffix, sf_error *error);

// The paths of the shipped files that end in `suffix`, sorted. On success, globfree them.
bool sf_shipped_list(const char *folder, const char *suffix, glob_t *paths, sf_error *error);

#endif
