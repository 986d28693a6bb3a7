#include "header.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

static CXTranslationUnit parse(const header *source, const char *code, unsigned options) {
    const char **arguments = allocate_zeroed((source->flags.count + 4) * sizeof *arguments);
    int count = 0;
    arguments[count++] = source->is_cpp ? "-xc++" : "-xc";
    arguments[count++] = source->is_cpp ? "-std=gnu++17" : "-Werror=implicit-function-declaration";
    arguments[count++] = "-ferror-limit=0";
    FOR_EACH (const char, flag, source->flags)
        arguments[count++] = flag;
    arguments[count++] = "-idirafter/usr/local/cuda/include"; /* nvcc needs no flag for it either */
    const char *contents = format("#include \"%s\"\n%s", source->path, code);
    struct CXUnsavedFile main_file = {HEADER_MAIN_FILE, contents, strlen(contents)};
    CXTranslationUnit unit = NULL;
    if (clang_parseTranslationUnit2(source->index, HEADER_MAIN_FILE, arguments, count, &main_file,
                                    1, options, &unit) != CXError_Success)
        errx(EXIT_FAILURE, "clang cannot read %s with these flags; check what follows --",
             source->path);
    return unit;
}

CXTranslationUnit header_parse_with(const header *source, const char *code) {
    return parse(source, code, CXTranslationUnit_None);
}

static const char *cure_for(const char *problem) {
    if (strstr(problem, "file not found"))
        return "; check the name, or give its folder after --, as in -- -Iinclude";
    if (strstr(problem, "'__host__'") || strstr(problem, "'__device__'") ||
        strstr(problem, "'__global__'"))
        return "; give CUDA's header after --, as in -- -xc++ -include cuda_runtime.h -IFOLDER";
    if (strstr(problem, "unknown type name"))
        return "; if another header must come first, name it after --, as in -- -include first.h";
    return "";
}

static size_t count_errors(const header *source, bool report) {
    size_t errors = 0;
    /* Ask once: libclang builds its list again each time that it is asked for the count. */
    for (unsigned i = 0, count = clang_getNumDiagnostics(source->unit); i < count; i++) {
        CXDiagnostic diagnostic = clang_getDiagnostic(source->unit, i);
        bool is_error = clang_getDiagnosticSeverity(diagnostic) >= CXDiagnostic_Error;
        errors += is_error;
        if (is_error && report) {
            place at = place_of(clang_getDiagnosticLocation(diagnostic));
            const char *problem = take_string(clang_getDiagnosticSpelling(diagnostic));
            if (!at.line || equal(at.file, HEADER_MAIN_FILE))
                at = (place){source->path, 0};
            report_error(at, "%s%s", problem, cure_for(problem));
        }
        clang_disposeDiagnostic(diagnostic);
    }
    return errors;
}

/* One way to read a header. */
typedef struct reading {
    const char *const *first; /* the headers that come before it, up to a NULL */
    bool is_cpp;
    bool needs_success; /* its own errors, such as a missing toolkit, would mislead */
} reading;

/* Many headers use size_t or FILE, and leave it to their users to include what defines them. One
 * for nvcc may use __device__ or float3, since nvcc includes the runtime's header unasked. */
static const char *const no_headers[] = {NULL};
static const char *const c_headers[] = {"stdbool.h", "stddef.h", "stdint.h", "stdio.h", NULL};
static const char *const cuda_headers[] = {"cuda_runtime.h", "stdint.h", "stdio.h", NULL};
static const reading readings[] = {{no_headers, false, false},
                                   {c_headers, false, false},
                                   {no_headers, true, false},
                                   {c_headers, true, false},
                                   {cuda_headers, true, true}};

static list after_headers(const char *const *first, list flags) {
    list longer = {0};
    for (; *first; first++) {
        list_add(&longer, "-include");
        list_add(&longer, *first);
    }
    FOR_EACH (const char, flag, flags)
        list_add(&longer, flag);
    return longer;
}

/* Tries each reading that the flags allow. If none compiles, the one with the fewest errors is the
 * likeliest to be meant. */
static void parse_as_meant(header *source) {
    const unsigned options =
        CXTranslationUnit_SkipFunctionBodies | CXTranslationUnit_DetailedPreprocessingRecord;
    bool has_language = false;
    FOR_EACH (const char, flag, source->flags) {
        has_language |= starts_with(flag, "-x") || starts_with(flag, "-std=");
        source->is_cpp |= equal(flag, "c++") || equal(flag, "-xc++") ||
                          (starts_with(flag, "-std=") && strstr(flag, "++"));
    }
    const header given = *source;
    size_t fewest = SIZE_MAX;
    for (size_t i = 0; i < sizeof readings / sizeof *readings && fewest; i++) {
        if (has_language && readings[i].is_cpp != given.is_cpp)
            continue;
        header tried = given;
        tried.flags = after_headers(readings[i].first, given.flags);
        tried.is_cpp = readings[i].is_cpp;
        tried.unit = parse(&tried, "", options);
        size_t errors = count_errors(&tried, false);
        bool is_better = errors < (readings[i].needs_success ? 1 : fewest);
        clang_disposeTranslationUnit(is_better ? source->unit : tried.unit);
        if (is_better) {
            *source = tried;
            fewest = errors;
        }
    }
    count_errors(source, true);
    stop_on_errors();
}

/* NULL if it has none. From version 16, libclang gives such a record a description, or the name of
 * its typedef, and only the record's USR tells that from a tag. */
static const char *tag_of(CXCursor definition) {
    const char *name = take_string(clang_getCursorSpelling(definition));
    const char *usr = take_string(clang_getCursorUSR(definition));
    const bool is_borrowed =
        ends_with(usr, format("@SA@%s", name)) || ends_with(usr, format("@UA@%s", name));
    return *name && !strchr(name, '(') && !is_borrowed ? name : NULL;
}

static const CXCursor *keep_cursor(CXCursor cursor) {
    return memcpy(NEW(CXCursor), &cursor, sizeof cursor);
}

static void note_typedef(header *source, CXCursor cursor, const char *name) {
    const char *spelling = take_string(clang_getTypeSpelling(clang_getCursorType(cursor)));
    const char *steps = "";
    record *meant = innermost(type_of(clang_getTypedefDeclUnderlyingType(cursor)), &steps)->record;
    if (!meant)
        return;
    map_add(&source->typedefs, name, meant);
    /* The best name is the first typedef of the record itself that is not a private one. */
    bool is_direct = !*steps, has_direct = meant->spelling && !ends_with(meant->spelling, ")");
    if (is_direct ? !has_direct || (meant->name[0] == '_' && name[0] != '_')
                  : !meant->name && !tag_of(meant->cursor)) {
        meant->name = name;
        meant->spelling =
            is_direct ? spelling : format("__typeof__((*(%s *)0)%s)", spelling, steps);
    }
}

static void note_record(header *source, CXCursor cursor, CXCursor parent) {
    const char *tag = tag_of(cursor);
    record *defined = record_of(cursor);
    list_add(&source->records, defined);
    if (clang_getCursorType(parent).kind == CXType_Record)
        defined->defined_in = record_of(parent);
    if (!tag)
        return;
    defined->tag = tag;
    defined->name = defined->name ? defined->name : tag;
    map_add(&source->tags, tag, defined);
}

static enum CXChildVisitResult note_declaration(CXCursor cursor, CXCursor parent,
                                                CXClientData data) {
    header *source = data;
    const char *name = take_string(clang_getCursorSpelling(cursor));
    CXCursor around = clang_getCursorLexicalParent(parent);
    switch (cursor.kind) {
    case CXCursor_StructDecl:
    case CXCursor_UnionDecl:
    case CXCursor_ClassDecl:
        if (clang_isCursorDefinition(cursor))
            note_record(source, cursor, parent);
        return CXChildVisit_Recurse;
    case CXCursor_EnumDecl:
    case CXCursor_Namespace:
    case CXCursor_LinkageSpec:
    case CXCursor_UnexposedDecl: /* extern "C", before libclang 17 */
        return CXChildVisit_Recurse;
    case CXCursor_TypedefDecl:
    case CXCursor_TypeAliasDecl:
        note_typedef(source, cursor, name);
        break;
    case CXCursor_ClassTemplate:
        if (clang_isCursorDefinition(cursor))
            list_add(&source->templates, keep_cursor(cursor));
        break;
    case CXCursor_MacroDefinition:
        map_add(&source->macro_cursors, name, keep_cursor(cursor));
        if (!clang_Cursor_isMacroFunctionLike(cursor))
            map_add(&source->macros, name, name);
        break;
    case CXCursor_EnumConstantDecl:
        if (clang_getCursorType(around).kind == CXType_Record)
            map_add(&source->inner_enumerators, name, record_of(around));
        break;
    case CXCursor_FunctionDecl:
    case CXCursor_VarDecl:
        break;
    default:
        return CXChildVisit_Continue;
    }
    map_add(&source->names, name, name);
    return CXChildVisit_Continue;
}

static void note_file(CXFile file, CXSourceLocation *includers, unsigned depth, CXClientData data) {
    header *source = data;
    const char *name = take_string(clang_getFileName(file));
    if (depth == 0)
        return;
    list_add(&source->files, name);
    /* A file that -include brought is not included from the main file. */
    if (depth == 1 && equal(place_of(includers[0]).file, HEADER_MAIN_FILE)) {
        source->found_at = without_dot(name);
        source->is_guarded = clang_isFileMultipleIncludeGuarded(source->unit, file);
    }
}

header *header_read(const char *path, list flags) {
    if (strpbrk(path, "\"\n\r"))
        errx(EXIT_FAILURE, "C cannot include a name with a quote or a line end; rename the header");
    header *source = NEW(header);
    *source = (header){.path = path,
                       .flags = flags,
                       .index = clang_createIndex(0, 0),
                       .found_at = path,
                       .is_guarded = true};
    parse_as_meant(source);
    clang_visitChildren(clang_getTranslationUnitCursor(source->unit), note_declaration, source);
    clang_getInclusions(source->unit, note_file, source);
    return source;
}

/* A library in one file has its implementation after the guard, where it does no harm. */
bool header_can_be_repeated(const header *source) {
    if (source->is_guarded)
        return true;
    header twice = *source;
    twice.unit = parse(source, format("#include \"%s\"\n", source->path),
                       CXTranslationUnit_SkipFunctionBodies);
    const size_t errors = count_errors(&twice, false);
    clang_disposeTranslationUnit(twice.unit);
    return errors == 0;
}

static bool search_macro(const header *source, const char *name, const char *wanted, list *seen) {
    const list definitions = map_all(&source->macro_cursors, name);
    if (!definitions.count || list_has(*seen, definitions.last->item))
        return false;
    const CXCursor *macro = definitions.last->item;
    list_add(seen, macro);
    CXToken *tokens = NULL;
    unsigned count = 0;
    bool found = false;
    clang_tokenize(source->unit, clang_getCursorExtent(*macro), &tokens, &count);
    for (unsigned i = 1; i < count && !found; i++) {
        const char *each = take_string(clang_getTokenSpelling(source->unit, tokens[i]));
        found = equal(each, wanted) || search_macro(source, each, wanted, seen);
    }
    clang_disposeTokens(source->unit, tokens, count);
    return found;
}

bool header_macro_has(const header *source, const char *name, const char *token) {
    return search_macro(source, name, token, &(list){0});
}

record *header_find_record(const header *source, const char *name) {
    if (starts_with(name, "struct ") || starts_with(name, "union "))
        return map_first(&source->tags, strchr(name, ' ') + 1);
    record *found = map_first(&source->typedefs, name);
    return found ? found : map_first(&source->tags, name);
}

const char *header_name_record(const header *source, const record *named) {
    if (header_find_record(source, named->name) == named)
        return named->name;
    return format("%s %s", named->is_union ? "union" : "struct", named->name);
}
