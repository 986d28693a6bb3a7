#include "plan.h"

#include "guess.h"

#include <string.h>

/* The order of the steps: a pointer comes before those whose expressions read through it.
 *
 * um_check tests a pointer when the shape names it. So in `rows[i] = self->lengths[i]`, lengths
 * must be named first, and rows left alone if lengths turns out to be unreadable. */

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
        if (each->frame)
            FOR_EACH_EXPRESSION (part, each->rule)
                add_reads(reader, each->frame, *part);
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

/* Sorts the steps, and fills in their `reads` and `needs`. The steps inside them are done already.
 */
static void order_steps(list *steps) {
    list ordered = {0};
    FOR_EACH (step, each, *steps)
        gather_reads(each);
    FOR_EACH (step, each, *steps)
        put_after_needs(each, *steps, &ordered);
    *steps = ordered;
}

/* The walk. */

typedef struct planner {
    plan *whole;
    shape *shape;
} planner;

static void plan_site(planner *p, const site *at, list *steps);

shape *shape_of(plan *whole, record *described) {
    if (!described->shape) {
        described->shape = NEW(shape);
        described->shape->record = described;
        list_add(&whole->shapes, described->shape);
    }
    return described->shape;
}

problem *add_problem(shape *planned, place at, const char *message) {
    problem *added = NEW(problem);
    *added = (problem){.place = at, .message = message};
    list_add(&planned->problems, added);
    return added;
}

void require_size(shape *planned, const rule *given, record *target, const ending *end) {
    const member *last = end->array ? end->array : flexible_member(target);
    if (!last || given->action == ACTION_BYTES || (end->tail && has_count_of_one(given)))
        return;
    add_problem(planned, given->place,
                format("%s points at a struct whose size depends on its flexible array member %s; "
                       "write `bytes EXPRESSION`, or write 1 and give %s its count in one line "
                       "with no condition, outside any union",
                       given->subject, last->name, last->name));
}

/* The outermost record that has lines for the site knows most about it, and wins. A blanket covers
 * pointers, and leaves a flexible array member its count. */
static list find_rules(const planner *p, const site *at, const frame **owner) {
    list found = {0};
    if (at->blanket && !is_flexible(at))
        return found;
    for (const frame *around = at->frame; around; around = around->outer) {
        list rules = rules_for(p->whole->book, around->record, path_within(at, around));
        if (rules.count) {
            found = rules;
            *owner = around;
        }
    }
    return found;
}

/* Whether any line gives the site a count, even one that loses to an outer line. */
static bool is_counted(const planner *p, const site *at) {
    for (const frame *around = at->frame; around; around = around->outer)
        FOR_EACH (const rule, each,
                  rules_for(p->whole->book, around->record, path_within(at, around)))
            if (follows_pointer(each))
                return true;
    return false;
}

static bool has_rules_past(const planner *p, const site *at) {
    for (const frame *around = at->frame; around; around = around->outer)
        if (rules_go_past(p->whole->book, around->record, path_within(at, around)))
            return true;
    return false;
}

/* A draft goes on with a guess. Anything else has a problem here. */
static void miss_line(planner *p, const site *at, const char *what) {
    const guess *made = guess_line(p->whole->book->header, at);
    if (p->whole->is_draft) {
        list_add(&p->whole->guesses, made);
        rules_add_line(p->whole->book, format("%s = %s", made->subject, made->action),
                       at->member->place);
        return;
    }
    add_problem(p->shape, at->member->place,
                format("%s (%s) %s; add a line to %s, perhaps:\n    %s = %s", made->subject,
                       at->type->spelling, what, p->whole->book->path, made->subject,
                       made->action));
}

static void plan_members(planner *p, const site *at, list *steps) {
    record *entered = at->type->record;
    bool is_root = !at->frame, is_anonymous = !is_root && !*at->member->name;
    frame *inside = NEW(frame);
    *inside = (frame){.record = entered,
                      .path = at->path,
                      .loops = at->loops,
                      .outer = at->frame,
                      .self = is_root ? at->code : format("&%s", at->code),
                      .context = is_root ? "um_context" : at->frame->context};
    if (entered == p->whole->book->context_record)
        inside->context = inside->self;
    if (!is_root && !is_anonymous && !at->blanket)
        list_add_once(&p->shape->embedded, shape_of(p->whole, entered));
    if (!is_root && !holds_pointer(at->type) && !at->ending)
        return;
    FOR_EACH (const member, each, members_of(entered)) {
        if (each->is_hidden && holds_pointer(each->type))
            add_problem(p->shape, each->place,
                        format("%s (%s) is not public, so generated code cannot name it; make it "
                               "public, or write this class's shape by hand as a friend",
                               each->name, each->type->spelling));
        if (each->is_hidden)
            continue;
        site *next = NEW(site);
        *next = *at;
        next->type = each->type;
        next->member = each;
        next->frame = inside;
        next->ending = entered->is_union || each == entered->members.last->item ? at->ending : NULL;
        next->ends_in_union |= entered->is_union && entered->members.count > 1;
        if (*each->name) {
            next->code = format("%s%s%s", at->code, *at->path ? "." : "->", each->name);
            next->path = format("%s.%s", at->path, each->name);
        }
        if (entered->is_union && entered->members.count > 1)
            next->branch = next;
        plan_site(p, next, steps);
    }
}

static void plan_elements(planner *p, const site *table, choice *chosen) {
    site *element = NEW(site);
    *element = *table;
    element->type = table->type->target;
    element->code = format("%s[um_i%u]", table->code, element->loops++);
    element->path = format("%s[]", table->path);
    element->ending =
        table->type->kind == TYPE_POINTER && element->type->record ? &chosen->ending : NULL;
    element->ends_in_union = false;
    plan_site(p, element, &chosen->steps);
}

static void plan_target(planner *p, const site *at, choice *chosen) {
    rule *given = chosen->rule;
    record *pointee = at->type->target->kind == TYPE_RECORD ? at->type->target->record : NULL;
    if (given->cast || (pointee && pointee->name && !has_rules_past(p, at))) {
        chosen->target = shape_of(p->whole, given->cast ? given->cast : pointee);
        list_add(&p->shape->pointed_at, chosen);
    } else if (given->is_being_planned) {
        add_problem(p->shape, given->place,
                    format("%s leads back to its own struct, so lines for %s[i] would never end; "
                           "describe the members in lines for their own struct",
                           given->subject, given->subject));
    } else {
        given->is_being_planned = true;
        plan_elements(p, at, chosen);
        given->is_being_planned = false;
        if (pointee)
            require_size(p->shape, given, pointee, &chosen->ending);
    }
}

/* Without a condition, a number in a union would be taken for the pointer that shares its bytes. */
static void doubt_branch(planner *p, const site *at, const choice *chosen) {
    if (strlen(chosen->frame->path) >= strlen(at->branch->path) && *at->branch->member->name)
        miss_line(p, at->branch, "is in a union, and no line says when it is the member in use");
    else
        add_problem(p->shape, chosen->rule->place,
                    format("%s is in a union; end the line with `if CONDITION`, or with `if 1` if "
                           "it is always "
                           "the member in use",
                           chosen->rule->subject))
            ->is_warning = true;
}

static choice *plan_choice(planner *p, const site *at, rule *given, const frame *owner) {
    choice *chosen = NEW(choice);
    *chosen =
        (choice){.rule = given, .frame = owner, .is_conditional = owner && given->condition.first};
    site inner = *at;
    if (owner) {
        bool has_earlier =
            rules_for(p->whole->book, given->owner, given->path).first->item != given;
        given->is_used = true;
        if (at->branch && !chosen->is_conditional && !has_earlier && holds_pointer(at->type))
            doubt_branch(p, at, chosen);
        inner.branch = NULL;
        if (!at->blanket && !follows_pointer(given))
            inner.blanket = given;
    }
    if (at->type->kind == TYPE_RECORD)
        plan_members(p, &inner, &chosen->steps);
    else if (at->type->kind == TYPE_ARRAY)
        plan_elements(p, &inner, chosen);
    else if (owner && given->action < ACTION_STRING)
        plan_target(p, &inner, chosen);
    order_steps(&chosen->steps);
    return chosen;
}

/* What a site lacks if it has no line, or NULL if it needs none. */
static const char *want_of_line(const planner *p, const site *at) {
    const type *here = at->type;
    if (here->kind == TYPE_ARRAY && here->length == 0 && holds_pointer(here))
        return "is a flexible array member with pointers, and no line gives its count";
    if (p->whole->is_draft && !at->blanket && may_be_old_tail(at))
        return "may be a flexible array member";
    if (at->blanket || !holds_pointer(here))
        return NULL;
    if (here->kind == TYPE_POINTER)
        return "is a pointer that no line describes";
    if (here->kind != TYPE_RECORD || has_rules_past(p, at))
        return NULL;
    if (*at->member->name && is_private_to_system(here->record) &&
        !rules_go_past(p->whole->book, here->record, ""))
        return "holds pointers that no line describes";
    return p->whole->is_draft && at->branch && here->record->name ? "is in a union" : NULL;
}

static void plan_site(planner *p, const site *at, list *steps) {
    type_kind kind = at->type->kind;
    if (kind == TYPE_CPP_ONLY)
        add_problem(
            p->shape, at->member->place,
            format("%s (%s) is C++ that C cannot describe; write this struct's shape by hand",
                   at->member->name, at->type->spelling));
    if (kind != TYPE_POINTER && kind != TYPE_ARRAY && kind != TYPE_RECORD)
        return;
    const frame *owner = NULL;
    list rules = *at->member->name ? find_rules(p, at, &owner) : (list){0};
    if (!rules.count && want_of_line(p, at)) {
        miss_line(p, at, want_of_line(p, at));
        rules = find_rules(p, at, &owner);
        if (!rules.count)
            return;
    }
    if (kind == TYPE_RECORD && !rules.count) {
        plan_members(p, at, steps);
        return;
    }
    step *added = NEW(step);
    *added = (step){.site = *at, .number = ++p->whole->steps};
    if (!rules.count)
        list_add(&added->choices,
                 plan_choice(p, at, kind == TYPE_POINTER ? at->blanket : NULL, NULL));
    FOR_EACH (rule, given, rules) {
        list_add(&added->choices, plan_choice(p, at, given, owner));
        if (at->ending && is_flexible(at) && is_counted(p, at)) {
            const bool is_plain = !at->ends_in_union && !given->condition.first &&
                                  rules.count == 1 && follows_pointer(given);
            *at->ending = (ending){at->member, is_plain ? added : NULL};
        }
        if (kind == TYPE_ARRAY && at->type->length == 0 && !follows_pointer(given))
            add_problem(p->shape, given->place,
                        format("%s is a flexible array member; give its count here, and "
                               "describe its elements as %s[i]",
                               given->subject, given->subject));
    }
    if (holds_pointer(at->type))
        list_add(steps, added);
}

void plan_shape(plan *whole, shape *planned) {
    type *root = NEW(type);
    *root = (type){.kind = TYPE_RECORD, .record = planned->record};
    site start = {.type = root, .code = "um_self", .path = "", .ending = &planned->ending};
    plan_members(&(planner){whole, planned}, &start, &planned->steps);
    order_steps(&planned->steps);
}
