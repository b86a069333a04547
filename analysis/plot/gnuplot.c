// The script and the image are files in memory, because gnuplot does not report a full disk.
#include "analysis/plot/gnuplot.h"

#include "base/spawn.h"
#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// A child inherits it, and opens it by `path`.
typedef struct memory_file {
    int descriptor;
    char path[32];
} memory_file;

static bool open_memory_file(memory_file *file, sf_error *error) {
    file->descriptor = memfd_create("sofrito", 0);
    snprintf(file->path, sizeof file->path, "/proc/self/fd/%d", file->descriptor);
    return file->descriptor >= 0 ||
           sf_fail(error, "cannot make a file in memory: %s", strerror(errno));
}

static bool write_script(const char *path, const sf_figure *figure, sf_image_format format,
                         const char *image, sf_error *error) {
    FILE *out = fopen(path, "we");
    if (!out) return sf_fail(error, "%s: %s", path, strerror(errno));
    sf_script_write(out, figure, format, image);
    bool written = !ferror(out);
    return (fclose(out) == 0 && written) || sf_no_memory(error);
}

static bool run(const char *script, sf_error *error) {
    const char *const command[] = {"gnuplot", "--default-settings", script, NULL};
    char said[2000];
    int status;
    if (!sf_spawn(command, said, sizeof said, &status, error))
        return sf_fail(
            error,
            "%s; install it with `apt install gnuplot-nox` or, without root, with `conda install "
            "-c conda-forge gnuplot`. Or keep the script with `plot --keep`, and draw it elsewhere",
            error->message);
    return status == 0 ||
           sf_fail(error, "gnuplot failed; plots need version 5.4 or later, with cairo:\n%s",
                   sf_trim(said));
}

static bool read_image(int descriptor, sf_image *image, sf_error *error) {
    off_t length = lseek(descriptor, 0, SEEK_END);
    if (length <= 0) return sf_fail(error, "gnuplot drew nothing");
    *image = (sf_image){calloc((size_t)length + 1, 1), (size_t)length};
    return (image->bytes && pread(descriptor, image->bytes, image->length, 0) == length) ||
           sf_no_memory(error);
}

bool sf_gnuplot_draw(const sf_figure *figure, sf_image_format format, sf_image *image,
                     sf_error *error) {
    memory_file script = {-1}, drawn = {-1};
    bool ok = open_memory_file(&script, error) && open_memory_file(&drawn, error) &&
              write_script(script.path, figure, format, drawn.path, error) &&
              run(script.path, error) && read_image(drawn.descriptor, image, error);
    if (script.descriptor >= 0) close(script.descriptor);
    if (drawn.descriptor >= 0) close(drawn.descriptor);
    return ok;
}
