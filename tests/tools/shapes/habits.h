/* How real headers name their members. Each comment holds the guesses that a draft must make. */
#pragma once
#include <stddef.h>
#include <stdint.h>

struct part {
    int id;
};

struct point {
    float x, y, z;
};

struct draw_options {
    int color;
};

struct named_counts {
    struct part *buffer_views; // buffer_views = buffer_views_count
    size_t buffer_views_count;
    struct part *buffers; // buffers = buffers_count
    size_t buffers_count;
    struct part *scene, *scenes; // scene = 1; scenes = scenes_count
    size_t scenes_count;
    int nverts, num_index, childCount, mNumEntries, argc, n_elem;
    struct point *vertices; // vertices = nverts
    int *indices;           // indices = num_index
    struct part **children; // children = childCount; children[i] = 1
    struct part *mEntries;  // mEntries = mNumEntries
    char **argv;            // argv = argc; argv[i] = string
    double *elements;       // elements = n_elem
    int n_nodes;
    struct part *node, *root_node; // node = n_nodes; root_node = 1
    int name_length;
    char *name; // name = string
};

struct single_structs {
    size_t count;
    struct part *buffer_view;     // buffer_view = 1
    struct draw_options *options; // options = 1
    struct point *position;       // position = COUNT
    struct part *parts;           // parts = count
};

struct side_by_side {
    int nKind, nParts;
    int *panPartStart; // panPartStart = nParts
    int nVertices;
    double *padfX, *padfY; // padfX = nVertices; padfY = nVertices
    unsigned mNumPoints, mNumFaces;
    struct point *mPoints, *mNormals; // mPoints = mNumPoints; mNormals = mNumPoints
    struct part *mFaces;              // mFaces = mNumFaces
};

struct nothing_to_go_by {
    int flags, ref_count, block_count;
    struct part *blocks; // blocks = block_count
    int mode;
    float *weights;      // weights = COUNT
    unsigned char *mask; // mask = COUNT
    struct part *layers; // layers = COUNT
    float **grid;        // grid = COUNT; grid[i] = COUNT
};

struct graph {
    int n, n_cols;
    int *offsets, *col_index; // offsets = COUNT; col_index = COUNT
    void *values, *user_data; // values = bytes COUNT; user_data = drop
};

struct image {
    int width, height;
    uint8_t *pixels; // pixels = COUNT
    float *heights;  // heights = (int64_t)height * width
};

struct link {
    struct link *next; // next = 1
};

struct ranges {
    struct part *first_part, *last_part;   // first_part = last_part - first_part; last_part = link
    struct link *first_child, *last_child; // first_child = 1; last_child = link
    struct link *attributes;               // attributes = 1
    float *xs_begin, *xs_end;              // xs_begin = xs_end - xs_begin; xs_end = link
};

struct stack {
    char **start;      // start = top - start of end - start; start[i] = string
    char **end, **top; // end = link; top = link
};

struct growing {
    int size, capacity, n_words, max_words;
    struct part *items; // items = size of capacity
    char **words;       // words = n_words of max_words; words[i] = string
};

struct compressed {
    int n;
    int *ia, *ja; // ia = COUNT; ja = COUNT
};

struct adjacency {
    int n, m;
    int *offsets, *edges; // offsets = COUNT; edges = COUNT
};

struct volume {
    int width, height, depth;
    float *voxels; // voxels = COUNT
};

struct cloud {
    int n, dim;
    float *points; // points = COUNT
};

struct hashed {
    int count, size;
    int *buckets; // buckets = COUNT
};

struct triangles {
    int num_triangles;
    int *indices; // indices = COUNT
};

struct old_tail {
    char *label; // label = string
    int count;
    float samples[1]; // samples = count
};

struct event {
    enum { MAP_START, MAP_END, KEY_TEXT } type;
    union {
        struct {
            enum { PLAIN } style;
            char *tag; // as.map_start.tag = string if type == MAP_START
        } map_start;
        char *text; // as.text = string if type == KEY_TEXT
    } as;
};
