#include "emit.h"

#include <inttypes.h>
#include <string.h>

/* A header that gives a member such a name, as Xlib does, has another for it in C++. */
static const char cpp_keywords[] =
    " class delete explicit new operator private public template this ";

static const char macros[] =
    "#define UM_GENERATED_STALE_ \" is not as umnest-shapes saw it; generate this file again\"\n"
    "#define UM_GENERATED_SIZE_(type, size) static_assert(sizeof(type) == size, #type "
    "UM_GENERATED_STALE_)\n"
    "#define UM_GENERATED_OFFSET_(type, member, offset) \\\n"
    "    static_assert(offsetof(type, member) == offset, #type \".\" #member UM_GENERATED_STALE_)\n"
    "#define UM_GENERATED_MEMBER_(type, member, offset, size) \\\n"
    "    static_assert(offsetof(type, member) == offset && sizeof(((type *)0)->member) == size, "
    "\\\n"
    "                  #type \".\" #member UM_GENERATED_STALE_)\n";

static void assert_members(text *code, const char *outer, record *holder, int64_t start) {
    FOR_EACH (const member, each, members_of(holder)) {
        int64_t offset = start + each->offset;
        if (each->is_hidden)
            continue;
        if (!*each->name)
            assert_members(code, outer, each->type->record, offset);
        else if (each->is_bit_field || strstr(cpp_keywords, format(" %s ", each->name)))
            continue;
        else if (each->size <= 0)
            append(code, "UM_GENERATED_OFFSET_(%s, %s, %" PRId64 ");\n", outer, each->name, offset);
        else
            append(code, "UM_GENERATED_MEMBER_(%s, %s, %" PRId64 ", %" PRId64 ");\n", outer,
                   each->name, offset, each->size);
    }
}

/* The path with 0 in each subscript. */
static const char *first_element(const char *path) {
    text spelled = {0};
    for (; *path; path++)
        append(&spelled, "%c%s", *path, *path == '[' ? "0" : "");
    return spelled.characters;
}

void emit_layouts(text *code, const plan *whole) {
    append(code, "\n%s", macros);
    FOR_EACH (const shape, each, whole->shapes) {
        record *described = each->record;
        if (is_built_in(described))
            continue;
        const char *spelling = spell_record(described);
        append(code, "\nUM_GENERATED_SIZE_(%s, %" PRId64 ");\n", spelling, described->size);
        /* The C library names the members of its plain structs by the feature macros in force. */
        if (!described->in_system_header || described->holds_pointer)
            assert_members(code, spelling, described, 0);
    }
    FOR_EACH (const rule, each, whole->book->rules)
        if (each->action == ACTION_UNTIL)
            append(code, "\ntypedef __typeof__((*(%s *)0)%s[0]) %s;\n", spell_record(each->owner),
                   first_element(each->path), name_for(each, "item"));
}
