#include "subject.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST_COMPARED = 64, MOST_TYPOS = 2, MOST_LISTED = 12 };

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

/* The edit distance, with letter case ignored. */
static size_t typos_between(const char *a, const char *b) {
    size_t length = strlen(b), row[LONGEST_COMPARED + 1];
    if (length > LONGEST_COMPARED)
        return SIZE_MAX;
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (tolower(*a) != tolower(b[j - 1]));
            diagonal = row[j];
            row[j] = least(replaced, 1 + least(row[j], row[j - 1]));
        }
    }
    return row[length];
}

static const char *suggest(const char *wrong, list names, const char *otherwise) {
    const char *best = NULL;
    size_t fewest = least(MOST_TYPOS, strlen(wrong) / 2) + 1;
    FOR_EACH (const char, name, names)
        if (typos_between(wrong, name) < fewest) {
            fewest = typos_between(wrong, name);
            best = name;
        }
    return best ? format("did you mean %s?", best) : otherwise;
}

record *read_record_name(const header *source, const token **at, place line) {
    const token *first = *at;
    bool is_tag = equal(first->text, "struct") || equal(first->text, "union");
    const token *name = first + is_tag;
    if (!name->is_name) {
        report_error(line, "expected the name of a struct, but found '%s'", name->text);
        return NULL;
    }
    *at = name + 1;
    record *found = header_find_record(source, format("%s%s", is_tag ? "struct " : "", name->text));
    if (found && !found->is_cpp_only)
        return found;
    list names = {0};
    FOR_EACH (const record, each, source->records)
        if (each->name)
            list_add(&names, each->name);
    if (found)
        report_error(line, "%s is a C++ class that C cannot describe; write its shape by hand",
                     name->text);
    else
        report_error(line, "%s defines no struct or union named %s; %s", source->path, name->text,
                     suggest(name->text, names, "check the name, and the -D flags after --"));
    return NULL;
}

static void list_names(record *owner, list *all, text *with_pointers) {
    FOR_EACH (const member, each, members_of(owner)) {
        if (!*each->name) {
            list_names(each->type->record, all, with_pointers);
            continue;
        }
        list_add(all, each->name);
        if (holds_pointer(each->type) && with_pointers->length < MOST_LISTED * sizeof "a_name, ")
            append(with_pointers, "%s%s", with_pointers->length ? ", " : "", each->name);
    }
}

static bool step_to_member(rule *into, const char *so_far, const char *name) {
    const type *holder = into->type;
    if (holder->target)
        return report_error(into->place,
                            "%s is a pointer or an array (%s); write %s[i].%s, or describe %s "
                            "in a line for its own struct",
                            so_far, holder->spelling, so_far, name, name);
    if (holder->kind != TYPE_RECORD)
        return report_error(into->place, "%s has no members, since its type is %s", so_far,
                            holder->spelling);
    const member *found = find_member(holder->record, name);
    if (!found) {
        list names = {0};
        text pointers = {0};
        list_names(holder->record, &names, &pointers);
        const char *cure =
            pointers.length
                ? format("remove this line, or name a member with a pointer, such as %s",
                         pointers.characters)
                : "it has no pointers, so remove this line";
        return report_error(into->place, "%s has no member %s; %s", so_far, name,
                            suggest(name, names, cure));
    }
    into->type = found->type;
    into->path = format("%s.%s", into->path, name);
    return true;
}

static bool step_to_element(rule *into, const char *so_far, const token *index) {
    if (!index->is_name || !equal(index[1].text, "]"))
        return report_error(into->place,
                            "a subscript on the left names every element; write %s[i], and "
                            "pick elements with a condition, as in `if i == 0`",
                            so_far);
    bool is_taken = is_own_name(index->text);
    FOR_EACH (const char, earlier, into->indices)
        is_taken |= equal(earlier, index->text);
    if (is_taken)
        return report_error(into->place, "the name %s is taken; write [i], then [j], then [k]",
                            index->text);
    if (!into->type->target)
        return report_error(
            into->place, "%s is neither a pointer nor an array, but has the type %s; remove [%s]",
            so_far, into->type->spelling, index->text);
    list_add(&into->indices, index->text);
    into->type = into->type->target;
    into->path = format("%s[]", into->path);
    return true;
}

bool read_path(rule *into, const token *first, const token *end) {
    type *whole = NEW(type);
    *whole = (type){.kind = TYPE_RECORD, .record = into->owner, .spelling = first[-1].text};
    into->type = whole;
    into->path = "";
    if (first == end)
        return report_error(into->place, "name a member, as in %s.member", into->subject);
    for (const token *at = first; at < end;) {
        const char *so_far = text_between(first - 1, at);
        bool is_member = equal(at->text, ".") && at[1].is_name;
        if (!is_member && !equal(at->text, "["))
            return report_error(into->place, "expected .member or [i] after %s, but found '%s'",
                                so_far, at->text);
        if (!(is_member ? step_to_member(into, so_far, at[1].text)
                        : step_to_element(into, so_far, at + 1)))
            return false;
        at += is_member ? 2 : 3;
    }
    return true;
}
