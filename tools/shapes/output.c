/* The generated header is C, C++ and CUDA at once. Its own names start with um_, since the user's
 * header may have taken any other. */
#include "output.h"

#include "files.h"
#include "guards.h"

#include <inttypes.h>
#include <string.h>

/* A line that the output turns into a #line for its own next line. */
#define OWN_LINES_AGAIN "#line OWN\n"

/* What clang says when a count is a pointer or a real number. */
#define NOT_AN_INTEGER "this count or size is not an integer"

/* The user's expressions. */

typedef struct expression_emitter {
    text *code;
    const rule_book *book;
    bool checked;
} expression_emitter;

/* The name of a rule's function or type. `part` is count, room, first, holds or item. */
static const char *name_for(const rule *given, const char *part) {
    const char *owner = given->owner->shape->function;
    return format("um_%s_%s_%u", owner ? owner : given->owner->name, part, given->place.line);
}

static void emit_at(const expression_emitter *e, place line, const char *statement) {
    append(e->code, "#line %u %s\n%s\n" OWN_LINES_AGAIN, line.line, quoted(line.file), statement);
}

/* C++ keeps an enumerator inside the struct that declares it, and C does not. */
static void borrow_enumerators(const expression_emitter *e, expression part) {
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

static void open_expression(const expression_emitter *e, const rule *given, const char *result,
                            const char *part, const char *more) {
    text parameters = {0}, unused = {0};
    append(&parameters, "struct um_walk *um_w, const %s *self", spell_record(given->owner));
    append(&unused, "(void)um_w, (void)self");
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

/* clang's messages are about the user's own text. */
static const char *spell(const expression_emitter *e, const rule *given, expression part) {
    return e->checked ? text_between(part.first, part.end) : spell_guarded(e->book, given, part);
}

static void emit_value(const expression_emitter *e, const rule *given, const char *part,
                       expression value) {
    if (!value.first)
        return;
    bool is_condition = equal(part, "holds");
    const char *written = spell(e, given, value);
    open_expression(e, given, is_condition ? "bool" : "int64_t", part, "");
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

static void emit_search(const expression_emitter *e, const rule *given) {
    open_expression(e, given, "int64_t", "count",
                    format(", const %s *item, int64_t um_most", name_for(given, "item")));
    borrow_enumerators(e, given->amount);
    append(e->code, "    int64_t um_count = 1;\n");
    emit_at(
        e, given->place,
        format("    for (; um_count < um_most && !(%s); item++)", spell(e, given, given->amount)));
    append(e->code, "        um_count++;\n    return um_count;\n}\n");
}

/* A function for each of the user's expressions, under a #line for its place in the .shapes file.
 * With `checked` they also assert their types, in a way that is only for clang. */
static void emit_expressions(text *code, const plan *whole, bool checked) {
    const expression_emitter e = {code, whole->book, checked};
    if (checked)
        append(code, "struct um_walk;\n");
    if (checked && e.book->context)
        emit_at(&e, e.book->context_place, format("%s *um_context_type;", e.book->context));
    FOR_EACH (const rule, each, e.book->rules) {
        if (each->action == ACTION_UNTIL)
            emit_search(&e, each);
        else
            emit_value(&e, each, "count", each->amount);
        emit_value(&e, each, "room", each->room);
        emit_value(&e, each, "first", each->origin);
        emit_value(&e, each, "holds", each->condition);
    }
}

/* The layouts. */

/* A header that gives a member such a name, as Xlib does, has another for it in C++. */
static const char cpp_keywords[] =
    " class delete explicit new operator private public template this ";

static const char layout_macros[] =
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

/* Assertions of the sizes and offsets, and the types that the expressions need. */
static void emit_layouts(text *code, const plan *whole) {
    append(code, "\n%s", layout_macros);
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

/* The shape functions. */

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
    append(&arguments, "um_w, %s", chosen->frame->self);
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

/* Whether a shape, or one that it hands its context to, may read that. The others are given NULL,
 * since a shared object's shape runs again for each context that it gets. */
static bool needs_context(const rule_book *book, const shape *asked, list *seen) {
    if (!book->context || asked->record == book->context_record || list_has(*seen, asked))
        return false;
    list_add(seen, asked);
    FOR_EACH (const rule, each, book->rules)
        FOR_EACH_EXPRESSION (part, each)
            if (each->owner == asked->record && may_read_context(book, *part))
                return true;
    FOR_EACH (const shape, inner, asked->embedded)
        if (needs_context(book, inner, seen))
            return true;
    FOR_EACH (const choice, pointer, asked->pointed_at)
        if (needs_context(book, pointer->target, seen))
            return true;
    return false;
}

/* The size of an object with its flexible array member, as an expression. It is not from sizeof,
 * since an object need not have been given the padding after its last element. The library refuses
 * a wild count. */
static const char *size_with_tail(const emitter *e, const char *object, const step *tail) {
    const site *at = &tail->site;
    return format("__extension__({ %sconst int64_t um_count = %s, "
                  "um_start = (const char *)%s - (const char *)%s, um_size = sizeof %s[0]; "
                  "um_count < 0 ? um_count : um_count > (INT64_MAX - um_start) / um_size "
                  "? INT64_MAX : um_start + um_count * um_size; })",
                  at->loops ? format("const int64_t um_i%u = 0; ", at->loops - 1) : "",
                  amount_of(e, at, tail->choices.first->item), at->code, object, at->code);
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
    const step *tail = target ? target->ending.tail : chosen->ending.tail;
    bool has_tail = given->action != ACTION_BYTES && tail;
    if (has_tail)
        amount = target ? format("um_%s_bytes(um_w, %s, %s)", target->function, at->code, context)
                        : size_with_tail(e, at->code, tail);
    if (!function || !needs_context(e->book, target, &(list){0}))
        context = "NULL";
    if (has_tail || given->action == ACTION_BYTES)
        return format("UM_SIZED(um_w, %s, %s, %s, %s)", field, amount, function ? function : "NULL",
                      context);
    if (counter)
        amount = format("%s = %s", counter, amount);
    const char *from = given->origin.first ? "_FROM" : "";
    const char *first = *from ? format("%s, ", call(e, chosen, "first", "")) : "";
    const char *in_use =
        format("UM_%s%s(um_w, %s, %s%s%s)", function ? "STRUCTS" : "ARRAY", from, field, first,
               amount, function ? format(", %s, %s", function, context) : "");
    if (!given->room.first)
        return in_use;
    const char *room = call(e, chosen, "room", "");
    /* Targets that overlap are copied as one. */
    return format("um_walk_result_(um_walk_fits_room_(um_w, %s, %s, %s) && "
                  "UM_ARRAY%s(um_w, %s, %s%s) && %s)",
                  quoted(given->subject), amount_of(e, at, chosen), room, from, field, first, room,
                  in_use);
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
    emit(e, "(void)um_w, (void)um_context;");
}

static void emit_size(emitter *e, const shape *written) {
    open_function(
        e, written,
        format("int64_t um_%s_bytes(um_walk *um_w, const void *um_object, const void *um_context)",
               written->function));
    emit(e, format("return %s;", size_with_tail(e, "um_self", written->ending.tail)));
    emit(e, "}");
}

static const char *signature_of(const shape *written) {
    return format("void %s(um_walk *um_w, const void *um_object, const void *um_context)",
                  written->function);
}

static void emit_shapes(text *code, const plan *whole) {
    emitter e = {.code = code, .book = whole->book};
    emit(&e, "");
    FOR_EACH (const shape, each, whole->shapes)
        if (each->is_written)
            emit(&e, format("UM_GENERATED_ %s;", signature_of(each)));
        else if (each->record->name)
            emit(&e, format("/* %s has no shape, since its own lines do not describe all of it. */",
                            each->record->name));
    FOR_EACH (const shape, each, whole->shapes)
        if (each->is_written && each->ending.tail)
            emit_size(&e, each);
    FOR_EACH (const shape, each, whole->shapes) {
        if (!each->is_written)
            continue;
        open_function(&e, each, signature_of(each));
        emit(&e, format("um_walk_complete_(um_w, %s);", each->function));
        emit_steps(&e, each->steps);
        emit(&e, "}");
        FOR_EACH (const char, name, each->other_names)
            emit(&e, format("__attribute__((unused)) static um_shape *const %s = %s;", name,
                            each->function));
    }
}

/* The whole header. */

static const char opening[] = "#include <assert.h>\n#include <stdbool.h>\n#include "
                              "<stddef.h>\n#include <stdint.h>\n#include <string.h>\n\n"
                              "/* The expressions mix the header's integer types, and the header "
                              "may have packed structs.\n * A pointer that is named as another "
                              "type is never read as one. */\n"
                              "#pragma GCC diagnostic push\n"
                              "#pragma GCC diagnostic ignored \"-Waddress-of-packed-member\"\n"
                              "#pragma GCC diagnostic ignored \"-Wconversion\"\n"
                              "#pragma GCC diagnostic ignored \"-Wdeprecated-declarations\"\n"
                              "#pragma GCC diagnostic ignored \"-Wshadow\"\n"
                              "#pragma GCC diagnostic ignored \"-Wsign-compare\"\n"
                              "#pragma GCC diagnostic ignored \"-Wsign-conversion\"\n"
                              "#pragma GCC diagnostic ignored \"-Wstrict-aliasing\"\n\n"
                              "#define UM_GENERATED_ __attribute__((unused)) static inline\n";

static void find_hiding_macros(const header *source, record *holder, list *macros) {
    FOR_EACH (const member, each, members_of(holder)) {
        const char *macro = map_first(&source->macros, each->name);
        if (macro)
            list_add_once(macros, macro);
        const type *element = each->type;
        while (element->kind == TYPE_ARRAY)
            element = element->target;
        if (element->kind == TYPE_RECORD && (!element->record->shape || !*each->name))
            find_hiding_macros(source, element->record, macros);
    }
}

/* A header may define a macro with a member's name, as <signal.h> does for sa_handler. The user's
 * expressions need such macros, and the generated paths must not meet them. */
static void emit_without_macros(text *code, const plan *whole, void (*part)(text *, const plan *)) {
    list macros = {0};
    FOR_EACH (const shape, each, whole->shapes)
        find_hiding_macros(whole->book->header, each->record, &macros);
    FOR_EACH (const char, name, macros)
        append(code, "#pragma push_macro(\"%s\")\n#undef %s\n", name, name);
    part(code, whole);
    FOR_EACH (const char, name, macros)
        append(code, "#pragma pop_macro(\"%s\")\n", name);
}

static const char *number_own_lines(const char *code, const char *path) {
    text numbered = {0};
    for (size_t line = 1; *code; line++) {
        size_t length = strcspn(code, "\n") + 1;
        if (!starts_with(code, OWN_LINES_AGAIN))
            append(&numbered, "%.*s", (int)length, code);
        else
            append(&numbered, "#line %zu %s\n", line + 1, quoted(path));
        code += length;
    }
    return numbered.characters;
}

static void report_mistake(place at, const char *message) {
    if (strstr(message, NOT_AN_INTEGER))
        report_error(at, NOT_AN_INTEGER "; name an integer, or cast it to int64_t");
    else if (strstr(message, "undeclared identifier 'COUNT'"))
        report_error(at, "the draft had no guess here; replace COUNT with an expression");
    else if (strstr(message, "undeclared identifier") && !strstr(message, "did you mean"))
        report_error(
            at,
            "%s; an expression can use self, context, the left side's indices and the header's "
            "names, and the keywords are string, link, drop, keep, bytes and until",
            message);
    else
        report_error(at, "%s", message);
}

void check_expressions(const plan *whole) {
    text code = {0};
    append(&code, "%s", opening);
    emit_without_macros(&code, whole, emit_layouts);
    emit_expressions(&code, whole, true);
    CXTranslationUnit unit =
        header_parse_with(whole->book->header, number_own_lines(code.characters, HEADER_MAIN_FILE));
    unsigned failed_line = 0; /* a line's later errors follow from its first */
    for (unsigned i = 0, count = clang_getNumDiagnostics(unit); i < count; i++) {
        CXDiagnostic diagnostic = clang_getDiagnostic(unit, i);
        place at = place_of(clang_getDiagnosticLocation(diagnostic));
        const char *message = take_string(clang_getDiagnosticSpelling(diagnostic));
        bool is_error = clang_getDiagnosticSeverity(diagnostic) >= CXDiagnostic_Error;
        clang_disposeDiagnostic(diagnostic);
        /* What is left is in the header's own functions, which may be for another compiler. */
        if (is_error && equal(at.file, HEADER_MAIN_FILE) && !failed_line) {
            report_error((place){whole->book->header->path, 0},
                         "the generated code would not compile: %s", message);
        } else if (!equal(at.file, without_dot(whole->book->path)) || at.line == failed_line) {
            continue;
        } else if (is_error) {
            report_mistake(at, message);
            failed_line = at.line;
        } else {
            report_warning(at, "%s", message);
        }
    }
    clang_disposeTranslationUnit(unit);
    stop_on_errors();
}

/* FNV-1a. Two generated headers then share an include guard only if they are the same. */
static uint64_t hash_of(const char *string) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (; *string; string++)
        hash = (hash ^ (unsigned char)*string) * UINT64_C(0x100000001b3);
    return hash;
}

const char *write_header(const plan *whole, const char *path) {
    const header *source = whole->book->header;
    text body = {0};
    const char *previous = "";
    FOR_EACH (const char, flag, source->flags) {
        if (equal(previous, "-include"))
            append(&body, "#include %s\n", spell_include(flag, path));
        previous = flag;
    }
    append(&body, "#include %s\n\n#include <umnest/clone.h>\n\n%s",
           spell_include(source->path, path), opening);
    emit_without_macros(&body, whole, emit_layouts);
    emit_expressions(&body, whole, false);
    emit_without_macros(&body, whole, emit_shapes);
    const char *guard = format("UM_GENERATED_%016" PRIX64 "_H", hash_of(body.characters));
    return number_own_lines(
        format("/* Written by umnest-shapes. Edit the .shapes file and run it again; edits here "
               "are lost. */\n"
               "#ifndef %s\n#define %s\n\n%s\n#pragma GCC diagnostic pop\n\n#endif\n",
               guard, guard, body.characters),
        path ? path : "generated shapes");
}
