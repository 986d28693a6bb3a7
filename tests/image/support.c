#include "support.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

image pack(const void *root, size_t count, size_t size, um_shape *shape, const void *context) {
    void *start = NULL;
    size_t bytes = 0;
    REQUIRE_OK(um_pack(&start, &bytes, root, count, size, shape, context));
    return (image){start, bytes};
}

image pack_atlas(void) {
    atlas *a = atlas_create();
    image packed = pack(a, 1, sizeof *a, atlas_shape, NULL);
    atlas_free(a);
    return packed;
}

image read_file(const char *path) {
    struct stat about;
    FILE *file = fopen(path, "rb");
    REQUIRE(file && stat(path, &about) == 0);
    image all = {malloc((size_t)about.st_size + 1), (size_t)about.st_size};
    REQUIRE(all.start && fread(all.start, 1, all.bytes, file) == all.bytes && fclose(file) == 0);
    return all;
}

void write_file(const char *path, const void *start, size_t bytes) {
    (void)unlink(path); /* truncating a file can make the file system flush it */
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(start, 1, bytes, file) == bytes && fclose(file) == 0);
}

void row_shape(um_walk *walk, const void *object, const void *context) {
    UM_ARRAY(walk, *(float *const *)object, *(const size_t *)context);
}

static int remove_entry(const char *path, const struct stat *about, int type, struct FTW *place) {
    (void)about, (void)type, (void)place;
    return remove(path);
}

int test_in_new_folder(int argc, char **argv, const CU_TestInfo *tests, size_t count) {
    char folder[] = P_tmpdir "/umnest-image-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0)
        return perror(folder), EXIT_FAILURE;
    int result = checked_exit(test_every_kind(argc, argv, tests, count));
    return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0 ? result : EXIT_FAILURE;
}
