#include "suits.h"

#include <string.h>

static bool refuse(const rule *given, const char *why) {
    return report_error(given->place, "%s (%s) %s", given->subject, given->type->spelling, why);
}

static bool suits_pointer(const rule *given) {
    const type *target = given->type->target;
    bool is_counted = given->action == ACTION_COUNT || given->action == ACTION_UNTIL;
    if (target->kind == TYPE_FUNCTION && given->action < ACTION_DROP)
        return refuse(given,
                      "points at a function, which cannot be copied; write drop, or keep for "
                      "an address that the GPU can use");
    if (!follows_pointer(given) || given->cast)
        return true;
    if (target->kind == TYPE_CPP_ONLY)
        return refuse(given, "points at a C++ class that C cannot describe; write drop or keep");
    if (is_counted &&
        (target->kind == TYPE_OPAQUE || (target->kind == TYPE_ARRAY && !target->length)))
        return refuse(given,
                      "points at something of unknown size; write `bytes EXPRESSION`, `COUNT as "
                      "STRUCT`, drop or keep, or include the header that defines it");
    if (given->action == ACTION_STRING && target->kind != TYPE_CHARACTER &&
        !strstr(target->spelling, "void"))
        return refuse(given, target->kind == TYPE_POINTER
                                 ? format("is a table; give it a count, and write %s[i] = string",
                                          given->subject)
                                 : "does not point at char; write a count, or `until *item == 0`");
    if (given->action == ACTION_BYTES && target->target && holds_pointer(target))
        return refuse(given, "is a table of pointers; give their count in place of bytes");
    return true;
}

static bool suits_array(const rule *given) {
    bool may_be_flexible = given->type->length <= 1;
    if (!holds_pointer(given->type) && (!may_be_flexible || !follows_pointer(given)))
        return refuse(
            given, "is an array with no pointers, and is copied with its struct; remove this line");
    if (given->action == ACTION_BYTES ||
        (given->action == ACTION_STRING && given->type->target->kind != TYPE_CHARACTER))
        return refuse(
            given, format("is an array inside the struct; give the count of its elements in use, "
                          "or describe them as %s[i]",
                          given->subject));
    return true;
}

static bool suits_type(const rule *given) {
    type_kind kind = given->type->kind;
    if ((given->cast || given->origin.first) &&
        (kind != TYPE_POINTER || given->action != ACTION_COUNT))
        return refuse(given, "cannot take `from` or `as`, which follow the count of a pointer");
    if (kind == TYPE_POINTER)
        return suits_pointer(given);
    if (kind == TYPE_ARRAY)
        return suits_array(given);
    if (kind == TYPE_CPP_ONLY)
        return refuse(given, "is C++ that C cannot describe; write this struct's shape by hand");
    if (!holds_pointer(given->type))
        return refuse(given, "holds no pointer, and is copied as it is; remove this line");
    if (follows_pointer(given) && !has_count_of_one(given))
        return refuse(given,
                      "is a struct, not a pointer; describe its members, or write drop, keep, link "
                      "or `1 if CONDITION` for all of it");
    return true;
}

static bool is_index(const rule *given, const char *name) {
    FOR_EACH (const char, index, given->indices)
        if (equal(index, name))
            return true;
    return false;
}

/* The mistakes for which clang's message would not say what to write. */
static bool names_suit(const rule_book *book, const rule *given, expression part) {
    for (const token *at = part.first; at != part.end; at++) {
        if (at->depth == 0 && (equal(at->text, ",") || equal(at->text, "=")))
            return report_error(given->place,
                                "'%s' has no place here; write one expression, and == to compare",
                                at->text);
        if (!at->is_name || at->is_member || is_index(given, at->text) || is_own_name(at->text) ||
            equal(at[-1].text, "struct") || equal(at[-1].text, "union"))
            continue;
        /* A name after a comma may be the member in an offsetof. */
        if (find_member(given->owner, at->text) && !equal(at[1].text, "(") &&
            !equal(at[-1].text, ",") && !map_first(&book->header->names, at->text))
            return report_error(given->place, "%s is a member; write self->%s", at->text, at->text);
    }
    return true;
}

/* A search that never reads the item would not end. */
static bool search_suits(const rule *given) {
    for (const token *at = given->amount.first; at != given->amount.end; at++)
        if (equal(at->text, "item") &&
            (at->depth || equal(at[-1].text, "*") || equal(at[1].text, "->") ||
             equal(at[1].text, "[") || equal(at[1].text, "-") ||
             (*at[1].text && equal(at[2].text, "self"))))
            return true;
    return report_error(given->place,
                        "this condition never reads the item. `item` points at each element "
                        "in turn, as in `until *item == 0` or `until item->index == -1`");
}

bool rule_suits(const rule_book *book, const rule *given) {
    FOR_EACH (const rule, earlier, rules_for(book, given->owner, given->path))
        if (!earlier->condition.first)
            return report_error(given->place,
                                "line %u already describes %s; remove one of them, or end that "
                                "one with `if CONDITION`",
                                earlier->place.line, given->subject);
    return suits_type(given) && names_suit(book, given, given->amount) &&
           names_suit(book, given, given->origin) && names_suit(book, given, given->condition) &&
           (given->action != ACTION_UNTIL || search_suits(given));
}
