#include "output.h"

#include "emit.h"
#include "files.h"

#include <inttypes.h>
#include <string.h>

static const char opening[] = "#include <assert.h>\n#include <stdbool.h>\n#include "
                              "<stddef.h>\n#include <stdint.h>\n#include <string.h>\n\n"
                              "/* The expressions mix the header's integer types, and the header "
                              "may have packed structs. */\n"
                              "#pragma GCC diagnostic push\n"
                              "#pragma GCC diagnostic ignored \"-Waddress-of-packed-member\"\n"
                              "#pragma GCC diagnostic ignored \"-Wconversion\"\n"
                              "#pragma GCC diagnostic ignored \"-Wdeprecated-declarations\"\n"
                              "#pragma GCC diagnostic ignored \"-Wshadow\"\n"
                              "#pragma GCC diagnostic ignored \"-Wsign-compare\"\n"
                              "#pragma GCC diagnostic ignored \"-Wsign-conversion\"\n\n"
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
