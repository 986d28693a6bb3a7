#include "emit.h"

#include <inttypes.h>

typedef struct emitter {
    text *code;
    const rule_book *book;
    int depth;
} emitter;

static const char *const macro_for[ACTIONS] = {[ACTION_STRING] = "UM_STRING",
                                               [ACTION_LINK] = "UM_LINK",
                                               [ACTION_DROP] = "UM_DROP",
                                               [ACTION_KEEP] = "UM_KEEP"};

static void emit_steps(emitter *e, list steps);

/* Indents by the braces that start and end the lines. */
static void emit(emitter *e, const char *line) {
    e->depth -= line[0] == '}';
    append(e->code, "%*s%s\n", 4 * e->depth, "", line);
    e->depth += ends_with(line, "{");
}

static const char *call(const emitter *e, const choice *chosen, const char *part,
                        const char *more) {
    text arguments = {0};
    append(&arguments, "%s", chosen->frame->self);
    if (e->book->context)
        append(&arguments, ", (const %s *)%s", e->book->context, chosen->frame->context);
    for (unsigned i = 0; i < chosen->rule->indices.count; i++)
        append(&arguments, ", um_i%u", chosen->frame->loops + i);
    return format("%s(%s%s)", name_for(chosen->rule, part), arguments.characters, more);
}

static const char *amount_of(const emitter *e, const site *at, const choice *chosen) {
    if (chosen->rule->action == ACTION_STRING)
        return format("(int64_t)strlen((const char *)%s) + 1", at->code);
    if (chosen->rule->action != ACTION_UNTIL)
        return call(e, chosen, "count", "");
    bool is_bounded = at->type->kind == TYPE_ARRAY && !is_flexible(at);
    return call(e, chosen, "count",
                format(", %s, %s", at->code,
                       is_bounded ? format("%" PRId64, at->type->length) : "INT64_MAX"));
}

/* The library's macros need a plain pointer of the right type. They only take its address. */
static const char *field_of(const site *at, const choice *chosen) {
    if (chosen->rule->cast)
        return format("*(%s *const *)(const void *)&%s", spell_record(chosen->rule->cast),
                      at->code);
    if (at->type->is_atomic)
        return format("*(__typeof__((void)0, %s) const *)(const void *)&%s", at->code, at->code);
    return at->code;
}

/* The macro that names a pointer. It leaves the count in `counter`, if that is given. */
static const char *name_pointer(const emitter *e, const site *at, const choice *chosen,
                                const char *counter) {
    const rule *given = chosen->rule;
    const char *field = field_of(at, chosen), *context = at->frame->context;
    if (macro_for[given->action])
        return format("%s(um_w, %s)", macro_for[given->action], field);
    const shape *target = chosen->target;
    const char *amount = amount_of(e, at, chosen);
    const char *function = target && target->steps.count ? target->function : NULL;
    bool has_tail = given->action != ACTION_BYTES && target && target->tail;
    if (has_tail)
        amount = format("um_%s_bytes(%s, %s)", target->function, at->code, context);
    if (has_tail || given->action == ACTION_BYTES)
        return format("UM_SIZED(um_w, %s, %s, %s, %s)", field, amount, function ? function : "NULL",
                      context);
    if (counter)
        amount = format("%s = %s", counter, amount);
    if (given->origin.first)
        amount = format("%s, %s", call(e, chosen, "first", ""), amount);
    return format("UM_%s%s(um_w, %s, %s%s)", function ? "STRUCTS" : "ARRAY",
                  given->origin.first ? "_FROM" : "", field, amount,
                  function ? format(", %s, %s", function, context) : "");
}

static void emit_pointer(emitter *e, const step *named, const choice *chosen) {
    const site *at = &named->site;
    bool has_loop = chosen->steps.count,
         is_needed = named->is_needed && follows_pointer(chosen->rule);
    const char *count = format("um_count%u", named->number);
    const char *macro = name_pointer(e, at, chosen, has_loop ? count : NULL);
    if (has_loop)
        emit(e, format("int64_t %s = 1;", count));
    if (is_needed) {
        emit(e, format("if (!%s) {", macro));
        emit(e, format("um_unreadable%u = %s != NULL;", named->number, at->code));
        emit(e, has_loop ? "} else {" : "}");
    } else {
        emit(e, has_loop ? format("if (%s) {", macro) : format("%s;", macro));
    }
    if (!has_loop)
        return;
    const char *first = chosen->rule->origin.first ? call(e, chosen, "first", "") : "0";
    emit(e, format("for (int64_t um_i%u = %s; %s-- > 0; um_i%u++) {", at->loops, first, count,
                   at->loops));
    emit_steps(e, chosen->steps);
    emit(e, "}");
    emit(e, "}");
}

static void emit_array(emitter *e, const step *named, const choice *chosen) {
    const site *at = &named->site;
    const char *index = format("um_i%u", at->loops), *count = format("um_count%u", named->number);
    const char *start = "", *test = format("%s < %" PRId64, index, at->type->length);
    if (chosen->rule && follows_pointer(chosen->rule)) {
        start = format(", %s = %s", count, amount_of(e, at, chosen));
        test = is_flexible(at) ? format("%s < %s", index, count)
                               : format("%s < %s && %s", index, count, test);
    }
    emit(e, format("for (int64_t %s = 0%s; %s; %s++) {", index, start, test, index));
    emit_steps(e, chosen->steps);
    emit(e, "}");
}

static void emit_choices(emitter *e, const step *named) {
    bool is_open = false;
    FOR_EACH (const choice, each, named->choices) {
        if (each->is_conditional)
            emit(e, format("%sif (%s) {", is_open ? "} else " : "", call(e, each, "holds", "")));
        else if (is_open)
            emit(e, "} else {");
        is_open |= each->is_conditional;
        if (named->site.type->kind == TYPE_POINTER)
            emit_pointer(e, named, each);
        else if (named->site.type->kind == TYPE_ARRAY)
            emit_array(e, named, each);
        else
            emit_steps(e, each->steps);
    }
    if (is_open)
        emit(e, "}");
}

static void emit_steps(emitter *e, list steps) {
    FOR_EACH (const step, each, steps) {
        text guard = {0};
        FOR_EACH (const step, needed, each->needs)
            append(&guard, "%sum_unreadable%u", guard.length ? " || " : "", needed->number);
        if (each->is_needed)
            emit(e, format("bool um_unreadable%u = %s;", each->number,
                           guard.length ? guard.characters : "false"));
        if (guard.length)
            emit(e, format("if (!(%s)) {", guard.characters));
        emit_choices(e, each);
        if (guard.length)
            emit(e, "}");
    }
}

static void open_function(emitter *e, const shape *written, const char *signature) {
    const char *spelling = spell_record(written->record);
    emit(e, format("\nUM_GENERATED_ %s {", signature));
    emit(e, format("__attribute__((unused)) const %s *um_self = (const %s *)um_object;", spelling,
                   spelling));
    emit(e, "(void)um_context;");
}

/* The size of an object with its flexible array member. The library refuses a wild count. */
static void emit_size(emitter *e, const shape *written) {
    const site *at = &written->tail->site;
    open_function(e, written,
                  format("int64_t um_%s_bytes(const void *um_object, const void *um_context)",
                         written->function));
    emit(e, format("int64_t um_count = %s;", amount_of(e, at, written->tail->choices.first->item)));
    emit(e, format("int64_t um_start = (const char *)%s - (const char *)um_self;", at->code));
    emit(e, format("int64_t um_size = (int64_t)sizeof %s[0];", at->code));
    emit(e, "if (um_count < 0 || um_count > (INT64_MAX - um_start) / um_size) {");
    emit(e, "return um_count < 0 ? um_count : INT64_MAX;");
    emit(e, "}");
    /* Not sizeof: an object need not have been given the padding after its last element. */
    emit(e, "return um_start + um_count * um_size;");
    emit(e, "}");
}

static const char *signature_of(const shape *written) {
    return format("void %s(um_walk *um_w, const void *um_object, const void *um_context)",
                  written->function);
}

void emit_shapes(text *code, const plan *whole) {
    emitter e = {.code = code, .book = whole->book};
    emit(&e, "");
    FOR_EACH (const shape, each, whole->shapes)
        if (each->is_written)
            emit(&e, format("UM_GENERATED_ %s;", signature_of(each)));
        else if (each->record->name)
            emit(&e, format("/* %s has no shape, since its own lines do not describe all of it. */",
                            each->record->name));
    FOR_EACH (const shape, each, whole->shapes)
        if (each->is_written && each->tail)
            emit_size(&e, each);
    FOR_EACH (const shape, each, whole->shapes) {
        if (!each->is_written)
            continue;
        open_function(&e, each, signature_of(each));
        if (!each->steps.count)
            emit(&e, "(void)um_w;");
        emit_steps(&e, each->steps);
        emit(&e, "}");
        FOR_EACH (const char, name, each->other_names)
            emit(&e, format("__attribute__((unused)) static um_shape *const %s = %s;", name,
                            each->function));
    }
}
