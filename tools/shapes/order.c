#include "order.h"

#include <string.h>

/* Adds the path of each `self->...` in the expression. */
static void add_reads(step *reader, const frame *owner, expression part) {
    for (const token *self = part.first; self != part.end; self++) {
        if (self->is_member || !equal(self->text, "self") || !equal(self[1].text, "->"))
            continue;
        const char *path = owner->path;
        for (const token *at = self + 2; at != part.end && at->depth >= self->depth; at++) {
            if (at->depth > self->depth || equal(at->text, ".") || equal(at->text, "["))
                continue;
            if (!at->is_member && !equal(at->text, "]"))
                break;
            path = at->is_member ? format("%s.%s", path, at->text) : format("%s[]", path);
        }
        list_add(&reader->reads, path);
    }
}

static void gather_reads(step *reader) {
    FOR_EACH (const choice, each, reader->choices) {
        if (each->frame) {
            add_reads(reader, each->frame, each->rule->amount);
            add_reads(reader, each->frame, each->rule->origin);
            add_reads(reader, each->frame, each->rule->condition);
        }
        FOR_EACH (const step, inner, each->steps)
            FOR_EACH (const char, path, inner->reads)
                list_add(&reader->reads, path);
    }
}

static bool reads_through(const step *reader, const step *other) {
    FOR_EACH (const char, path, reader->reads)
        if (starts_with(path, other->site.path) && strchr(".[", path[strlen(other->site.path)]))
            return true;
    return false;
}

static bool may_follow(const step *other) {
    FOR_EACH (const choice, each, other->choices)
        if (other->site.type->kind == TYPE_POINTER && follows_pointer(each->rule))
            return true;
    return false;
}

/* Of steps that read through each other, the later member goes first. */
static void put_after_needs(step *placed, list steps, list *ordered) {
    if (placed->is_ordered)
        return;
    placed->is_being_ordered = true;
    FOR_EACH (step, other, placed->reads.count ? steps : (list){0}) {
        if (other->is_being_ordered || !reads_through(placed, other))
            continue;
        put_after_needs(other, steps, ordered);
        if (may_follow(other)) {
            other->is_needed = true;
            list_add(&placed->needs, other);
        }
    }
    placed->is_being_ordered = false;
    placed->is_ordered = true;
    list_add(ordered, placed);
}

void order_steps(list *steps) {
    list ordered = {0};
    FOR_EACH (step, each, *steps)
        gather_reads(each);
    FOR_EACH (step, each, *steps)
        put_after_needs(each, *steps, &ordered);
    *steps = ordered;
}
