#include "select.h"

static map functions; /* the names that are given out */

static void require(shape *wanted) {
    if (wanted->is_required)
        return;
    wanted->is_required = true;
    FOR_EACH (const choice, each, wanted->pointed_at)
        require(each->target);
}

static bool is_embedded(const plan *whole, const shape *inner, bool in_required) {
    FOR_EACH (const shape, outer, whole->shapes)
        if (outer != inner && (outer->is_required || !in_required) &&
            list_has(outer->embedded, inner))
            return true;
    return false;
}

static void find_required(const plan *whole) {
    /* The second pass finds a record that is embedded only in what it points at itself. */
    for (int pass = 0; pass < 2; pass++)
        FOR_EACH (const naming, each, whole->book->namings) {
            shape *named = each->record->shape;
            if (!named->is_required && (each->is_demanded || !is_embedded(whole, named, pass == 1)))
                require(named);
        }
}

static void report_problems(const plan *whole) {
    FOR_EACH (const shape, planned, whole->shapes)
        FOR_EACH (const problem, each, planned->is_required ? planned->problems : (list){0})
            if (each->is_warning)
                report_warning(each->place, "%s", each->message);
            else
                report_error(each->place, "%s", each->message);
    stop_on_errors();
    FOR_EACH (const rule, each, whole->book->rules)
        if (!each->is_used)
            report_error(each->place,
                         "this line has no effect, since another keeps the walk from reaching %s; "
                         "remove one of them",
                         each->subject);
}

static void find_written(const plan *whole) {
    FOR_EACH (shape, planned, whole->shapes)
        planned->is_written =
            planned->is_required || (planned->record->name && !planned->problems.count);
    for (bool changed = true; changed;) {
        changed = false;
        FOR_EACH (shape, planned, whole->shapes)
            FOR_EACH (const choice, each, planned->pointed_at)
                if (planned->is_written && !each->target->is_written) {
                    planned->is_written = false;
                    changed = true;
                }
    }
}

/* The first name that is free is the function's, and later ones stand for it. */
static void offer_name(const plan *whole, shape *named, const char *name) {
    if (!named->is_written || map_first(&functions, name) ||
        map_first(&whole->book->header->names, name))
        return;
    map_add(&functions, name, named);
    if (named->function)
        list_add(&named->other_names, name);
    else
        named->function = name;
}

static void give_names(const plan *whole) {
    FOR_EACH (const naming, each, whole->book->namings)
        if (each->function)
            offer_name(whole, each->record->shape, each->function);
    FOR_EACH (const naming, each, whole->book->namings) {
        shape *named = each->record->shape;
        const char *name = each->function ? each->function : format("%s_shape", each->name);
        if (map_first(&functions, name) == named ||
            (named->function && !ends_with(named->function, "_shape")))
            continue;
        offer_name(whole, named, name);
        if (named->is_written && map_first(&functions, name) != named &&
            (!named->function || each->function))
            report_error(each->place,
                         "the name %s is taken; choose another in a line `shape %s as FUNCTION`",
                         name, each->name);
        stop_on_errors();
    }
    FOR_EACH (shape, planned, whole->shapes) {
        const record *described = planned->record;
        if (planned->function || !planned->is_written)
            continue;
        offer_name(whole, planned, format("%s_shape", described->name));
        if (described->tag)
            offer_name(whole, planned, format("%s_shape", described->tag));
        /* Nobody has asked for this one by name. */
        for (int i = 2; !planned->function; i++)
            offer_name(whole, planned, format("%s_shape%d", described->name, i));
    }
}

plan *plan_required_shapes(rule_book *book) {
    plan *whole = NEW(plan);
    whole->book = book;
    FOR_EACH (const naming, each, book->namings)
        shape_of(whole, each->record);
    FOR_EACH (shape, planned, whole->shapes)
        plan_shape(whole, planned);
    FOR_EACH (shape, planned, whole->shapes)
        FOR_EACH (const choice, each, planned->pointed_at)
            require_size(planned, each->rule, each->target->record, &each->target->ending);
    find_required(whole);
    report_problems(whole);
    stop_on_errors();
    find_written(whole);
    give_names(whole);
    return whole;
}
