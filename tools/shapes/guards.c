/* A guard takes the pointer's place in the expression, and returns from the function if its test
 * fails. So it runs only if C's own rules lead there, as after `self->tag == NODE &&`. */
#include "guards.h"

#include <inttypes.h>
#include <string.h>

static bool is(const token *at, const char *word) {
    return equal(at->text, word);
}

static bool is_context(const token *at) {
    return is(at, "context") && !at->is_member;
}

static bool is_macro_with_context(const rule_book *book, const token *at) {
    return !at->is_member && header_macro_has(book->header, at->text, "context");
}

bool may_read_context(const rule_book *book, expression part) {
    for (const token *at = part.first; at != part.end; at++)
        if (is_context(at) || is_macro_with_context(book, at))
            return true;
    return false;
}

/* The bracket that matches a closing one, or that holds any other token. */
static const token *opening_of(const token *at, unsigned depth) {
    for (at--; at->depth > depth; at--) {
    }
    return at;
}

/* A function is taken to read its argument. A macro may only test the bits of the address. */
static bool callee_reads(const header *source, const token *callee) {
    if (!callee->is_name || !map_first(&source->names, callee->text))
        return false;
    return !map_first(&source->macro_cursors, callee->text) ||
           header_macro_has(source, callee->text, "->") ||
           header_macro_has(source, callee->text, "[") ||
           header_macro_has(source, callee->text, "*");
}

/* Whether the expression reads through the pointer that it spells here, and does not just compare
 * it. A line has a token before and after each of its expressions. */
static bool is_read(const header *source, expression pointer) {
    for (;;) {
        const token *before = pointer.first - 1, *after = pointer.end;
        if (is(after, "->") || is(after, "[") || is(before, "*"))
            return true;
        const bool is_whole =
            (is(before, "(") || is(before, ",")) && (is(after, ")") || is(after, ","));
        if (is_whole &&
            callee_reads(source, opening_of(pointer.first, before->depth - is(before, ",")) - 1))
            return true;
        if (is(before, ")") && is(before - 1, "*")) /* a cast to another pointer */
            pointer.first = opening_of(before, before->depth);
        else if (is(before, "(") && is(after, ")"))
            pointer = (expression){before, after + 1};
        else
            return false;
    }
}

/* The end of `self->` and the rule's own member, if they start here. */
static const token *match_own_pointer(const rule *given, const token *at) {
    if (at->is_member || !is(at, "self") || !is(at + 1, "->"))
        return NULL;
    at += 2;
    for (const token *own = given->member.first; own != given->member.end; own++, at++)
        if (!is(at, own->text))
            return NULL;
    return at;
}

/* How much of a pointer's target is read: up to the end of the member that follows, or all that a
 * cast names. Objects that share a first member may be shorter than the declared type. */
static const char *bytes_read(const type *declared, expression pointer) {
    record *target = declared->target->record;
    const token *before = pointer.first - 1, *name = pointer.end + 1;
    const member *read = target && is(pointer.end, "->") ? find_member(target, name->text) : NULL;
    if (read) {
        const int64_t bit = clang_Type_getOffsetOf(clang_getCursorType(target->cursor), name->text);
        return format("%" PRId64,
                      bit / 8 + (read->is_bit_field || read->size < 1 ? 1 : read->size));
    }
    if (is(before, ")") && is(before - 1, "*") && !is(before - 2, "void"))
        return format("sizeof(%s)",
                      text_between(opening_of(before, before->depth) + 1, before - 1));
    return "1";
}

static const char *test_target(const type *declared, expression pointer, bool otherwise) {
    return format("if (!um_walk_can_read_(um_w, (const void *)%s, %s)) return %s; ",
                  text_between(pointer.first, pointer.end), bytes_read(declared, pointer),
                  otherwise ? "true" : "false");
}

/* If the pointer itself cannot be read, the line holds, so that its macro names the NULL or reports
 * the fault. A pointer further on is left to the shape of its own struct. */
static const char *guard_own_pointer(const header *source, const rule *given, expression pointer) {
    text tests = {0};
    append(&tests, "%s", test_target(given->type, pointer, given->action <= ACTION_LINK));
    const type *reached = given->type;
    for (expression chain = pointer; is(chain.end, "->") || is(chain.end, ".");) {
        record *holder = reached->target ? reached->target->record : reached->record;
        const member *next = holder ? find_member(holder, chain.end[1].text) : NULL;
        if (!next)
            break;
        reached = next->type;
        chain.end += 2;
        if (reached->kind == TYPE_POINTER && is_read(source, chain))
            append(&tests, "%s", test_target(reached, chain, false));
    }
    return format("__extension__({ %s%s; })", tests.characters,
                  text_between(pointer.first, pointer.end));
}

const char *spell_guarded(const rule_book *book, const rule *given, expression part) {
    const bool tests_own =
        part.first == given->condition.first && given->type->kind == TYPE_POINTER;
    const record *named = book->context_record;
    const char *test_context =
        book->context ? format("if (!context) return um_walk_lacks_context_(um_w, %s, %s);",
                               quoted(given->subject), quoted(named ? named->name : book->context))
                      : NULL;
    text code = {0};
    bool tests_first = false; /* a macro need not be an expression, which a guard could replace */
    const char *copied = part.first->start;
    for (const token *at = part.first; at < part.end; at++) {
        const token *own_end = tests_own ? match_own_pointer(given, at) : NULL;
        const expression pointer = {at, own_end ? own_end : at + 1};
        tests_first |= test_context && is_macro_with_context(book, at);
        if (!(own_end || is_context(at)) || !is_read(book->header, pointer))
            continue;
        append(&code, "%.*s%s", (int)(at->start - copied), copied,
               own_end ? guard_own_pointer(book->header, given, pointer)
                       : format("__extension__({ %s context; })", test_context));
        at = pointer.end - 1;
        copied = at->start + strlen(at->text);
    }
    append(&code, "%.*s", (int)(part.end[-1].start + strlen(part.end[-1].text) - copied), copied);
    return tests_first ? format("__extension__({ %s %s; })", test_context, code.characters)
                       : code.characters;
}
