#include "emit.h"

typedef struct emitter {
    text *code;
    const rule_book *book;
    bool checked;
} emitter;

const char *name_for(const rule *given, const char *part) {
    const char *owner = given->owner->shape->function;
    return format("um_%s_%s_%u", owner ? owner : given->owner->name, part, given->place.line);
}

const char *quoted(const char *string) {
    text literal = {0};
    append(&literal, "\"");
    for (const unsigned char *at = (const unsigned char *)string; *at; at++)
        if (*at < ' ')
            append(&literal, "\\%03o", *at);
        else
            append(&literal, "%s%c", *at == '"' || *at == '\\' || *at == '?' ? "\\" : "", *at);
    append(&literal, "\"");
    return literal.characters;
}

static void emit_at(const emitter *e, place line, const char *statement) {
    append(e->code, "#line %u %s\n%s\n" OWN_LINES_AGAIN, line.line, quoted(line.file), statement);
}

/* C++ keeps an enumerator inside the struct that declares it, and C does not. */
static void borrow_enumerators(const emitter *e, expression part) {
    list borrowed = {0};
    for (const token *at = part.first; at != part.end; at++) {
        record *scope = map_first(&e->book->header->inner_enumerators, at->text);
        const char *name = map_first(&e->book->header->names, at->text);
        if (!scope || at->is_member || equal(at[-1].text, ":") || list_has(borrowed, name))
            continue;
        list_add(&borrowed, name);
        append(e->code,
               "#ifdef __cplusplus\n    typedef %s um_scope_of_%s;\n    const auto %s = "
               "um_scope_of_%s::%s;\n#endif\n",
               spell_record(scope), name, name, name, name);
    }
}

static void open_function(const emitter *e, const rule *given, const char *result, const char *part,
                          const char *more) {
    text parameters = {0}, unused = {0};
    append(&parameters, "const %s *self", spell_record(given->owner));
    append(&unused, "(void)self");
    if (e->book->context) {
        append(&parameters, ", const %s *context", e->book->context);
        append(&unused, ", (void)context");
    }
    FOR_EACH (const char, index, given->indices) {
        append(&parameters, ", int64_t %s", index);
        append(&unused, ", (void)%s", index);
    }
    append(e->code, "\n");
    emit_at(e, given->place,
            format("UM_GENERATED_ %s %s(%s%s) {", result, name_for(given, part),
                   parameters.characters, more));
    append(e->code, "    %s;\n", unused.characters);
}

static void emit_value(const emitter *e, const rule *given, const char *part, expression value) {
    if (!value.first)
        return;
    bool is_condition = equal(part, "holds");
    const char *written = text_between(value.first, value.end);
    open_function(e, given, is_condition ? "bool" : "int64_t", part, "");
    borrow_enumerators(e, value);
    if (e->checked && !is_condition)
        emit_at(e, given->place,
                format("_Static_assert(__builtin_classify_type((%s) + 0) == 1, \"" NOT_AN_INTEGER
                       "\");",
                       written));
    emit_at(e, given->place,
            format("    return %s(%s);", is_condition ? "!!" : "(int64_t)", written));
    append(e->code, "}\n");
}

static void emit_search(const emitter *e, const rule *given) {
    open_function(e, given, "int64_t", "count",
                  format(", const %s *item, int64_t um_most", name_for(given, "item")));
    borrow_enumerators(e, given->amount);
    append(e->code, "    int64_t um_count = 1;\n");
    emit_at(e, given->place,
            format("    for (; um_count < um_most && !(%s); item++)",
                   text_between(given->amount.first, given->amount.end)));
    append(e->code, "        um_count++;\n    return um_count;\n}\n");
}

void emit_expressions(text *code, const plan *whole, bool checked) {
    const emitter e = {code, whole->book, checked};
    if (checked && e.book->context)
        emit_at(&e, e.book->context_place, format("%s *um_context_type;", e.book->context));
    FOR_EACH (const rule, each, e.book->rules) {
        if (each->action == ACTION_UNTIL)
            emit_search(&e, each);
        else
            emit_value(&e, each, "count", each->amount);
        emit_value(&e, each, "first", each->origin);
        emit_value(&e, each, "holds", each->condition);
    }
}
