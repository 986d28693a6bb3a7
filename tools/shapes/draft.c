#include "draft.h"

#include "files.h"
#include "guess.h"

#include <string.h>

static const char preface[] =
    "# A draft by umnest-shapes. Each line with a ? is a guess: correct it if it is wrong, then "
    "remove\n"
    "# the ?. The words COUNT, CONDITION and VALUE are yours to fill in. Remove the lines of\n"
    "# structs that you do not clone.\n"
    "#\n"
    "# The right side is a C expression for the count, or string, link, drop, keep, `bytes "
    "EXPRESSION`\n"
    "# or `until CONDITION`. Each may end in `if CONDITION`.\n";

static bool is_worth_a_shape(record *judged) {
    return judged->name && !judged->cpp_part && members_of(judged).count && judged->holds_pointer;
}

/* The header's name, without its folder and its ending. */
static const char *stem_of(const header *source) {
    const char *file = strrchr(format("/%s", source->found_at), '/') + 1;
    return format("%.*s", (int)strcspn(file, "."), file);
}

/* Defined in the header or in a part of it, as gsl_spmatrix_int.h is one of gsl_spmatrix.h. */
static bool is_in_header(const header *source, const record *judged) {
    return equal(judged->place.file, source->found_at) ||
           strstr(format("/%s", judged->place.file), format("/%s_", stem_of(source)));
}

/* Whether a header that only includes others means this one, and not the C library's. */
static bool is_in_library(const header *source, const record *judged) {
    const char *folder = folder_of(source->found_at);
    return !judged->in_system_header ||
           strstr(judged->place.file, format("/%s", stem_of(source))) ||
           (!ends_with(folder, "/include") && equal(folder, folder_of(judged->place.file)));
}

static enum CXChildVisitResult find_pointer(CXCursor child, CXCursor parent, CXClientData found) {
    (void)parent;
    CXType declared = clang_getCanonicalType(clang_getCursorType(child));
    while (clang_getArrayElementType(declared).kind != CXType_Invalid)
        declared = clang_getArrayElementType(declared);
    *(bool *)found |= child.kind == CXCursor_FieldDecl && declared.kind == CXType_Pointer;
    return CXChildVisit_Continue;
}

/* Warns of each class that has a pointer, or may have one, and that lines cannot describe. */
static size_t report_left_out(const header *source,
                              bool (*is_meant)(const header *, const record *)) {
    size_t count = 0;
    FOR_EACH (record, each, source->records)
        if (each->cpp_part && each->name && is_meant(source, each) &&
            holds_pointer(type_of(clang_getCursorType(each->cursor)))) {
            report_warning(each->place, "%s is left out, since it has %s; write its shape by hand",
                           each->name, each->cpp_part);
            count++;
        }
    FOR_EACH (const CXCursor, each, source->templates) {
        const CXSourceLocation location = clang_getCursorLocation(*each);
        const record pattern = {.place = place_of(location),
                                .in_system_header = clang_Location_isInSystemHeader(location)};
        bool has_pointer = false;
        clang_visitChildren(*each, find_pointer, &has_pointer);
        if (has_pointer && is_meant(source, &pattern)) {
            report_warning(pattern.place,
                           "%s is left out, since it is a template; write its shape by hand",
                           take_string(clang_getCursorSpelling(*each)));
            count++;
        }
    }
    return count;
}

static list choose_records(const header *source, list names) {
    list chosen = {0};
    FOR_EACH (const char, name, names) {
        place at = {source->path, 0};
        const token *first = tokenize(name, at);
        record *named = first ? read_record_name(source, &first, at) : NULL;
        if (named)
            list_add_once(&chosen, named);
    }
    stop_on_errors();
    size_t left_out = 0;
    for (int widened = 0; widened < 2 && !chosen.count && !left_out; widened++) {
        bool (*is_meant)(const header *, const record *) = widened ? is_in_library : is_in_header;
        FOR_EACH (record, each, source->records)
            if (is_meant(source, each) && is_worth_a_shape(each) && !is_private_to_system(each))
                list_add(&chosen, each);
        left_out = report_left_out(source, is_meant);
    }
    if (!chosen.count && left_out)
        report_error((place){source->path, 0}, "every struct with a pointer is left out");
    else if (!chosen.count)
        report_warning((place){source->path, 0},
                       "no struct here has a pointer, so none needs a shape; to draft "
                       "one that is defined elsewhere, give its name after the header");
    return chosen;
}

/* Plans a record, and those that its guesses point at. */
static void draft_from(plan *whole, record *start, list *drafted) {
    list waiting = {0};
    list_add(&waiting, shape_of(whole, start));
    FOR_EACH (shape, next, waiting) {
        if (next->is_required)
            continue;
        next->is_required = true;
        list_add(drafted, next);
        plan_shape(whole, next);
        FOR_EACH (const choice, each, next->pointed_at)
            list_add(&waiting, each->target);
    }
}

static void append_lines(text *draft, const plan *whole, const shape *described) {
    const header *source = whole->book->header;
    const record *owner = described->record;
    list lines = {0};
    int width = 0;
    FOR_EACH (const guess, each, whole->guesses)
        if (each->owner == owner) {
            list_add(&lines, each);
            width = width > (int)strlen(each->subject) ? width : (int)strlen(each->subject);
        }
    if (!lines.count && !(described->is_required && owner->holds_pointer))
        return;
    append(draft, "\n");
    if (map_first(&source->names, format("%s_shape", owner->name)) ||
        header_find_record(source, owner->name) != owner)
        append(draft, "shape %s as shape_of_%s\n", header_name_record(source, owner), owner->name);
    else if (!lines.count)
        append(draft, "shape %s\n", owner->name);
    FOR_EACH (const guess, each, lines) {
        /* clang spells a struct that has no name with its file's name, which could hold anything.
         */
        int shown = (int)strcspn(each->type, "\r\n");
        append(draft, "%-*s = ? %-24s # %.*s\n", width, each->subject, each->action, shown,
               each->type);
    }
}

const char *write_draft(const header *source, list names) {
    rule_book *book = NEW(rule_book);
    *book = (rule_book){.header = source, .path = "the draft"};
    plan *whole = NEW(plan);
    *whole = (plan){.book = book, .is_draft = true};
    list chosen = choose_records(source, names), drafted = {0};
    /* A union is best described by the struct that holds its tag, so the structs go first. */
    FOR_EACH (record, each, chosen)
        if (!each->is_union || names.count)
            draft_from(whole, each, &drafted);
    FOR_EACH (record, each, chosen)
        if (!each->shape)
            draft_from(whole, each, &drafted);
    stop_on_errors();
    FOR_EACH (const shape, planned, drafted)
        FOR_EACH (const problem, each, planned->problems)
            report_warning(each->place, "%s", each->message);

    text draft = {0};
    append(&draft, "%s", preface);
    FOR_EACH (const shape, each, whole->shapes)
        append_lines(&draft, whole, each);
    return draft.characters;
}
