/* um_draw: a check whose verdict on each pointer is counted, and does not end the walk. A box
 * stands for all the fields of one macro, and an arrow leads to it from what holds those. */
#include "walker.h"

#include <errno.h>
#include <stdio.h>

enum { PLACES = 6 }; /* the last has all that the others cannot */
enum { RECENT = 64 };

/* Where some of a box's targets lie, or what is wrong with them. */
typedef struct place {
    const um_arena *arena; /* if it is a good place in one */
    size_t count;
    bool is_bad;
    char text[160];
} place;

typedef struct box {
    umi_site site;
    size_t fields, pointers, elements, bytes;
    uint64_t arrows; /* a bit for each of the first boxes that is known to lead here */
    place places[PLACES];
} box;

typedef struct drawing {
    umi_check_filter filter;
    const um_arena *root_arena;
    UMI_ARRAY_OF(box) boxes;
    umi_hash_table numbers;        /* of the boxes, from 1 */
    umi_hash_entry recent[RECENT]; /* of those, by the address of their text */
    umi_hash_table arrows;         /* from the key's address to its tag, which are such numbers */
    umi_hash_table host_pages;     /* 1 for those that CUDA does not know */
    umi_mappings mappings;
    bool is_refused; /* the latest pointer, by the check */
} drawing;

static inline um_status find_box(drawing *self, const umi_site *site, size_t *number) {
    const umi_hash_key key = {(uintptr_t)site->text,
                              site->element_size << 4 | (size_t)site->kind << 1 | 1};
    umi_hash_entry *recent = &self->recent[key.address % RECENT];
    if (!umi_same_key(recent->key, key))
        *recent = (umi_hash_entry){key, umi_hash_find(&self->numbers, key)};
    if (!recent->value) {
        UMI_TRY(UMI_APPEND(&self->boxes, (box){.site = *site}));
        UMI_TRY(umi_hash_set(&self->numbers, key, recent->value = self->boxes.count));
    }
    *number = recent->value;
    return UM_OK;
}

/* ---- Counting ---- */

/* Either an arena or a text is given. A text ends where a message goes on to details or a cure,
 * which is after any arena's name. */
static void count_place(box *member, const um_arena *arena, const char *text, bool is_bad) {
    place *at = member->places, *last = at + PLACES - 1;
    const char *quote = text ? strrchr(text, '"') : NULL;
    const size_t named = quote ? (size_t)(quote - text) : 0;
    const size_t length =
        text ? umi_min(named + strcspn(text + named, ":;"), sizeof at->text - 1) : 0;
    while (at < last && at->count &&
           (at->arena != arena || (text && strncmp(at->text, text, length) != 0)))
        at++;
    at->is_bad |= is_bad;
    if (at->count++)
        return;
    at->arena = arena;
    if (at == last)
        snprintf(at->text, sizeof at->text, "elsewhere");
    else if (text)
        snprintf(at->text, sizeof at->text, "%.*s", (int)length, text);
    else
        snprintf(at->text, sizeof at->text, "in %s arena \"%s\"",
                 um_memory_name(um_arena_memory(arena)), umi_arena_name(arena));
}

static um_status count_refusal(box *member, um_status status) {
    if (status == UM_ERROR_POINTER)
        count_place(member, NULL, um_error() + (strncmp(um_error(), "is ", 3) ? 0 : 3), true);
    return status == UM_ERROR_POINTER ? UM_OK : status;
}

/* How much ordinary host memory can be read from there, which may be none. */
static um_status host_room(drawing *self, uintptr_t start, size_t *room) {
    const umi_mapping *found = NULL;
    *room = 0;
    if (umi_arena_holding((const void *)start))
        return UM_OK;
    umi_hash_entry *page =
        umi_hash_find_or_add(&self->host_pages, (umi_hash_key){start & ~(UMI_PAGE - 1), 1});
    if (!page)
        return UM_ERROR_MEMORY;
    umi_location location = {.where = UMI_IN_HOST};
    if (!page->value)
        UMI_TRY(umi_locate((const void *)start, &location));
    page->value = location.where == UMI_IN_HOST;
    while (page->value) {
        UMI_TRY(umi_find_mapping(&self->mappings, start + *room, &found));
        if (!found || found->is_reserved)
            break;
        *room = found->end - start;
    }
    return UM_OK;
}

static um_status count_field(umi_inspector *inspector, const umi_site *site, uintptr_t address,
                             size_t before) {
    drawing *self = (drawing *)inspector;
    size_t room = 0;
    UMI_TRY(host_room(self, address, &room));
    return room >= sizeof(void *)
               ? UM_OK
               : self->filter.check->field(self->filter.check, site, address, before);
}

static um_status count_pointer(umi_inspector *inspector, const umi_site *site, uintptr_t start) {
    drawing *self = (drawing *)inspector;
    umi_inspector *check = self->filter.check;
    size_t room = 0, number = 0;
    UMI_TRY(host_room(self, start, &room));
    check->readable = false;
    const um_status status = room ? UM_OK : check->pointer(check, site, start);
    inspector->readable = room || check->readable;
    inspector->room = room ? room : check->room;
    if (site->text && !*site->text) /* a shape only asks whether it can read there */
        return status;
    self->is_refused = room || status != UM_OK;
    UMI_TRY(find_box(self, site, &number));
    box *member = &self->boxes.items[number - 1];
    const um_arena *arena = umi_arena_holding((const void *)start);
    member->pointers++;
    if (status != UM_OK)
        return count_refusal(member, status);
    if (!arena)
        count_place(member, NULL, room ? "in ordinary host memory" : "in memory from CUDA",
                    room > 0);
    else if (self->root_arena && !umi_arena_is_on_host(self->root_arena) &&
             umi_arena_is_on_host(arena))
        count_place(member, NULL, "in an arena that was left on the host", true);
    else
        count_place(member, arena, NULL, false);
    return UM_OK;
}

static um_status count_extent(umi_inspector *inspector, const umi_site *site, uintptr_t start,
                              size_t bytes) {
    drawing *self = (drawing *)inspector;
    umi_inspector *check = self->filter.check;
    size_t number = 0;
    UMI_TRY(find_box(self, site, &number));
    box *member = &self->boxes.items[number - 1];
    member->bytes += bytes;
    member->elements += site->kind == UM_FIELD_ARRAY_ ? bytes / umi_max(site->element_size, 1) : 1;
    inspector->empties = bytes && (!inspector->readable || bytes > inspector->room);
    return self->is_refused ? UM_OK
                            : count_refusal(member, check->extent(check, site, start, bytes));
}

/* The target that a loose field is stored in, among those that its shape has named. */
static const umi_target *table_of(const umi_graph *graph, size_t field, size_t targets_before) {
    const umi_field *loose = &graph->fields.items[field];
    for (const umi_target *table = graph->targets.items + targets_before;
         --table > graph->targets.items && graph->fields.items[table->field].owner == loose->owner;)
        if (umi_holds_field(table->start, table->bytes, loose->address))
            return table;
    return &graph->targets.items[loose->owner];
}

/* Counts the fields, NULL ones too. Only a box's first needs the search for its table. */
static um_status add_arrows(drawing *self, const umi_graph *graph) {
    for (size_t field = 0, targets = 1; field < graph->fields.count; field++) {
        const umi_site *site = umi_site_of(graph, field);
        size_t from = 0, to = 0;
        while (targets < graph->targets.count && graph->targets.items[targets].field < field)
            targets++;
        if (!site->text)
            continue;
        UMI_TRY(find_box(self, site, &to));
        if (self->boxes.items[to - 1].fields++ && site->loose)
            continue;
        const umi_target *holder = site->loose
                                       ? table_of(graph, field, targets)
                                       : &graph->targets.items[graph->fields.items[field].owner];
        UMI_TRY(find_box(self, umi_site_of(graph, holder->field), &from));
        uint64_t *known = &self->boxes.items[to - 1].arrows;
        const uint64_t bit = from < 64 ? UINT64_C(1) << from : 0;
        if (!(*known & bit))
            UMI_TRY(umi_hash_set(&self->arrows, (umi_hash_key){from, to}, 1));
        *known |= bit;
    }
    return UM_OK;
}

/* ---- Writing ---- */

/* A label is XML, which has no control characters, and neither U+FFFE nor U+FFFF. */
static bool suits_a_label(uint32_t code) {
    return code < 0xa0 ? code >= ' ' && code < 0x7f
                       : code != 0xfffe && code != 0xffff && code != UMI_NOT_UTF8;
}

/* Graphviz gives a meaning to markup, and then to backslashes. Long text is broken at spaces. */
static void write_text(FILE *file, const char *text) {
    const char *end = text + strlen(text);
    for (size_t column = 0; text < end; column++) {
        const uint32_t code = umi_take_utf8(&text, end);
        if (!suits_a_label(code)) {
            fputc('?', file);
        } else if (code == ' ' && column > 60) {
            fputs("<br/>", file);
            column = 0;
        } else if (code == '\\') {
            fputs("\\\\", file);
        } else if (code > 0x7f || strchr("<>&\"[]", (int)code)) {
            fprintf(file, "&#%u;", code);
        } else {
            fputc((int)code, file);
        }
    }
}

static void write_box(FILE *file, size_t number, const box *member) {
    const um_field_kind_ kind = member->site.kind;
    bool is_bad = false;
    fprintf(file, "  %zu [label=<<b>", number);
    write_text(file, member->site.text ? member->site.text : "root");
    fputs("</b>", file);
    if (kind >= UM_FIELD_DROP_)
        fprintf(file, "<br/>%zu %s", member->fields, kind == UM_FIELD_DROP_ ? "dropped" : "kept");
    else if (kind != UM_FIELD_LINK_ && (member->bytes || member->elements))
        fprintf(file, "<br/>%zu %s%s, %s", member->elements,
                kind == UM_FIELD_STRING_ ? "string" : "element", member->elements == 1 ? "" : "s",
                umi_spell_size(member->bytes).text);
    for (const place *at = member->places; at < member->places + PLACES && at->count; at++) {
        fprintf(file, "<br/><font color=\"%s\">%zu %s%s: ", at->is_bad ? "red" : "black", at->count,
                kind == UM_FIELD_LINK_ ? "link" : "pointer", at->count == 1 ? "" : "s");
        write_text(file, at->text);
        fputs("</font>", file);
        is_bad |= at->is_bad;
    }
    if (kind < UM_FIELD_DROP_ && member->fields > member->pointers)
        fprintf(file, "<br/>%zu NULL", member->fields - member->pointers);
    fprintf(file, ">%s];\n", is_bad ? ", color=red, fillcolor=mistyrose" : "");
}

static um_status write_file(const char *path, const drawing *self, const char *caption) {
    FILE *file = fopen(path, "we");
    if (file) {
        fputs("digraph structure {\n  node [shape=box, style=\"rounded,filled\", "
              "fillcolor=whitesmoke, fontname=Helvetica, margin=0.15];\n",
              file);
        if (caption) {
            fputs("  fontname=Helvetica; fontcolor=red; label=<", file);
            write_text(file, caption);
            fputs(">;\n", file);
        }
        for (size_t i = 0; i < self->boxes.count; i++)
            write_box(file, i + 1, &self->boxes.items[i]);
        for (size_t i = 0; i < self->arrows.capacity; i++)
            if (self->arrows.entries[i].key.tag)
                fprintf(file, "  %zu -> %zu;\n", (size_t)self->arrows.entries[i].key.address,
                        (size_t)self->arrows.entries[i].key.tag);
        fputs("}\n", file);
        const bool is_whole = !ferror(file);
        if (fclose(file) == 0 && is_whole)
            return UM_OK;
    }
    return UMI_FAIL(UM_ERROR_FILE, "cannot write \"%s\": %s; choose another path", path,
                    strerror(errno));
}

um_status um_draw(const char *path, const void *root, size_t count, size_t size, um_shape *shape,
                  const void *context) {
    if (!path)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "the path is NULL; pass the name of a file to write");
    drawing self = {.filter.inspector = {.field = count_field,
                                         .pointer = count_pointer,
                                         .extent = count_extent},
                    .root_arena = umi_arena_holding(root)};
    umi_graph graph = {0};
    const um_status earlier = um_error_status();
    char earlier_message[1024];
    snprintf(earlier_message, sizeof earlier_message, "%s", um_error());
    um_status status =
        umi_check(&(umi_root){root, count, size, shape, context}, &self.filter, &graph);
    /* What belongs to no box, such as a member that a shape forgot. */
    const char *caption = status == UM_ERROR_POINTER ? um_error() : NULL;
    if (status == UM_OK || caption)
        status = add_arrows(&self, &graph);
    if (status == UM_OK && (status = write_file(path, &self, caption)) == UM_OK)
        umi_set_error(earlier, "%s", earlier_message);
    umi_graph_free(&graph);
    UMI_FREE_ITEMS(&self.boxes, items);
    UMI_FREE_ITEMS(&self.mappings, items);
    umi_hash_free(&self.numbers);
    umi_hash_free(&self.arrows);
    umi_hash_free(&self.host_pages);
    return status;
}
