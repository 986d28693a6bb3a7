/* Field paths: the way from the root to a field, as in "[0].rows[17]". Names come from the macros'
 * text and indices from addresses. This runs only after a failure, so it may scan the graph. */
#include "walk/walk.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum { FIRST_STEPS = 3, LAST_STEPS = 5, STEPS = FIRST_STEPS + LAST_STEPS };

typedef struct text {
    char characters[640];
    size_t length;
} text;

__attribute__((format(printf, 2, 3))) static void append(text *path, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path->characters + path->length, sizeof path->characters - path->length, format,
              arguments);
    va_end(arguments);
    path->length += strlen(path->characters + path->length);
}

static const umi_target *owner_of(const umi_graph *graph, size_t field) {
    return &graph->targets.items[graph->fields.items[field].owner];
}

static bool holds(const umi_graph *graph, const umi_target *target, size_t field) {
    return umi_holds_field(target->start, target->bytes, graph->fields.items[field].address);
}

static bool comes_before(const umi_target *target, size_t field) {
    return target->field == UMI_ROOT || target->field < field;
}

/* The owner, else the latest target before the field that holds it. The search goes on from
 * `below`, so a whole path costs one pass. */
static const umi_target *container_of(const umi_graph *graph, size_t field,
                                      const umi_target *below) {
    const umi_target *owner = owner_of(graph, field);
    if (!holds(graph, owner, field) || !comes_before(owner, field))
        for (const umi_target *target = below; target-- > graph->targets.items;)
            if (comes_before(target, field) && holds(graph, target, field))
                return target;
    return comes_before(owner, field) ? owner : graph->targets.items;
}

static size_t offset_in_element(const umi_graph *graph, const umi_target *container, size_t field) {
    return (graph->fields.items[field].address - container->start) %
           umi_element_size(graph, container);
}

static size_t common_divisor(size_t a, size_t b) {
    while (b) {
        size_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* The part of a macro's text that lies within one element of the container. */
static const char *member_text(const umi_site *site) {
    const char *member = NULL;
    int depth = 0;
    for (const char *at = site->text; *at; at++) {
        depth += (*at == '[') - (*at == ']');
        if (depth == 0 && at[0] == '-' && at[1] == '>')
            member = at + 2;
        else if (depth == 0 && at[0] == '.' && (!member || (site->loose && at[-1] == ']')))
            member = at + 1;
    }
    return member ? member : "";
}

/* Where else a field's macro has found a field, as offsets within an element. */
typedef struct site_offsets {
    size_t lowest, step;   /* for "child[i]", the array's start and step; a step of 0 if nowhere */
    size_t highest, count; /* within the field's own element */
    bool has_namesake;     /* another macro gives that element a second member of this name */
} site_offsets;

static site_offsets offsets_of_site(const umi_graph *graph, const umi_target *container,
                                    size_t field) {
    const umi_site *site = umi_site_of(graph, field);
    const size_t offset = offset_in_element(graph, container, field);
    const size_t size = umi_element_size(graph, container);
    const uintptr_t element = graph->fields.items[field].address - offset;
    site_offsets seen = {.lowest = offset};
    for (size_t other = 0; other < graph->fields.count; other++) {
        const umi_site *other_site = umi_site_of(graph, other);
        const umi_target *holder =
            holds(graph, container, other) ? container : owner_of(graph, other);
        bool is_beside = graph->fields.items[other].address - element < size;
        if ((other_site != site && !is_beside) || !holds(graph, holder, other) ||
            umi_element_size(graph, holder) != size)
            continue;
        size_t place = offset_in_element(graph, holder, other);
        if (other_site != site) {
            seen.has_namesake |= place != offset && other_site->text &&
                                 strcmp(member_text(other_site), member_text(site)) == 0;
            continue;
        }
        seen.lowest = umi_min(seen.lowest, place);
        seen.step = common_divisor(seen.step, umi_max(place, offset) - umi_min(place, offset));
        seen.highest = is_beside ? umi_max(seen.highest, place) : seen.highest;
        seen.count += is_beside;
    }
    return seen;
}

/* Returns how many variable subscripts the member has. Only their combined position is known. */
static size_t append_name(text *path, const char *member, size_t position) {
    size_t variables = 0;
    if (*member)
        append(path, ".");
    for (int depth = 0; *member; member++) {
        if (depth == 0 && *member == '[' && member[1 + strspn(member + 1, "0123456789")] != ']') {
            if (variables++ == 0)
                append(path, "[%zu]", position);
            depth = 1;
        } else if (depth) {
            depth += (*member == '[') - (*member == ']');
        } else if (*member != ')' && !isspace((unsigned char)*member)) {
            append(path, "%c", *member);
        }
    }
    return variables;
}

/* A shape that calls another on an embedded struct hides that struct's name from the macros. Where
 * the name that is left could mean two places, the field's offset tells them apart. */
static void append_member(text *path, const umi_graph *graph, const umi_target *container,
                          size_t field) {
    const umi_site *site = umi_site_of(graph, field);
    const char *member = site->text ? member_text(site) : NULL;
    if (!member || (site->loose && umi_element_size(graph, container) == sizeof(void *) &&
                    *member && member[strlen(member) - 1] == ']'))
        return;
    size_t offset = offset_in_element(graph, container, field);
    site_offsets seen = offsets_of_site(graph, container, field);
    size_t variables =
        append_name(path, member, seen.step ? (offset - seen.lowest) / seen.step : 0);
    bool is_one_array = variables == 1 && seen.lowest + seen.count * seen.step > seen.highest;
    if (seen.has_namesake || (seen.step && !is_one_array))
        append(path, "(byte %zu)", offset);
}

static void append_step(text *path, const umi_graph *graph, const umi_target *container,
                        size_t field) {
    if (!holds(graph, container, field)) {
        append(path, "%s(%s)", container->field == UMI_ROOT ? "the root's " : "'s ",
               umi_site_of(graph, field)->text);
        return;
    }
    size_t size = umi_element_size(graph, container);
    int64_t index = (int64_t)((graph->fields.items[field].address - container->start) / size);
    if (container->field == UMI_ROOT)
        append(path, "[%" PRId64 "]", index);
    else if (container->bytes > size || umi_site_of(graph, field)->loose)
        append(path, "[%" PRId64 "]", index + umi_first_index(graph, container->field));
    append_member(path, graph, container, field);
}

static void append_path(text *path, const umi_graph *graph, size_t field) {
    /* Steps come last first: the earliest found are kept, and the rest pass through a ring. */
    struct {
        const umi_target *container;
        size_t field;
    } steps[STEPS];
    size_t depth = 0;
    for (const umi_target *container = graph->targets.items + graph->targets.count;
         field != UMI_ROOT; depth++) {
        container = container_of(graph, field, container);
        size_t slot = depth < LAST_STEPS ? depth : LAST_STEPS + (depth - LAST_STEPS) % FIRST_STEPS;
        steps[slot].container = container;
        steps[slot].field = field;
        field = container->field;
    }
    for (size_t i = depth; i-- > 0;) {
        if (i >= LAST_STEPS && i + FIRST_STEPS < depth) {
            append(path, "...(%zu more)..", depth - STEPS);
            i = LAST_STEPS - 1;
        }
        size_t slot = i < LAST_STEPS ? i : LAST_STEPS + (i - LAST_STEPS) % FIRST_STEPS;
        append_step(path, graph, steps[slot].container, steps[slot].field);
    }
}

um_status umi_fail_at(const umi_graph *graph, size_t field, um_status status, const char *format,
                      ...) {
    char problem[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    text path = {0};
    if (field == UMI_ROOT)
        append(&path, "the root");
    else
        append_path(&path, graph, field);
    return UMI_FAIL(status, "%s %s", path.characters, problem);
}
