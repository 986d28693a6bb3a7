#include "types.h"

static map records_by_hash;

const char *take_string(CXString string) {
    const char *characters = clang_getCString(string);
    const char *kept = format("%s", characters ? characters : "");
    clang_disposeString(string);
    return kept;
}

place place_of(CXSourceLocation location) {
    CXString file;
    unsigned line = 0;
    clang_getPresumedLocation(location, &file, &line, NULL);
    return (place){without_dot(take_string(file)), line};
}

static enum CXChildVisitResult find_cpp_parts(CXCursor child, CXCursor parent, CXClientData found) {
    (void)parent;
    if (child.kind == CXCursor_CXXBaseSpecifier)
        *(const char **)found = "a base class";
    else if (clang_CXXMethod_isVirtual(child))
        *(const char **)found = "a virtual function";
    return CXChildVisit_Continue;
}

record *record_of(CXCursor definition) {
    const char *hash = format("%x", clang_hashCursor(definition));
    FOR_EACH (record, known, map_all(&records_by_hash, hash))
        if (clang_equalCursors(known->cursor, definition))
            return known;
    CXSourceLocation location = clang_getCursorLocation(definition);
    record *made = NEW(record);
    *made = (record){.cursor = definition,
                     .place = place_of(location),
                     .size = clang_Type_getSizeOf(clang_getCursorType(definition)),
                     .is_union = definition.kind == CXCursor_UnionDecl,
                     .in_system_header = clang_Location_isInSystemHeader(location)};
    clang_visitChildren(definition, find_cpp_parts, (void *)&made->cpp_part);
    if (!clang_Cursor_isNull(clang_getSpecializedCursorTemplate(definition)))
        made->cpp_part = "template arguments";
    map_add(&records_by_hash, hash, made);
    return made;
}

static enum CXChildVisitResult add_enumerator(CXCursor child, CXCursor parent, CXClientData names) {
    (void)parent;
    if (child.kind == CXCursor_EnumConstantDecl)
        list_add(names, take_string(clang_getCursorSpelling(child)));
    return CXChildVisit_Continue;
}

static type_kind kind_of(CXType canonical) {
    switch (canonical.kind) {
    case CXType_Char_S:
    case CXType_Char_U:
    case CXType_SChar:
    case CXType_UChar:
        return TYPE_CHARACTER;
    case CXType_Enum:
        return TYPE_INTEGER;
    case CXType_FunctionProto:
    case CXType_FunctionNoProto:
        return TYPE_FUNCTION;
    case CXType_Pointer:
        return TYPE_POINTER;
    case CXType_ConstantArray:
    case CXType_IncompleteArray:
        return TYPE_ARRAY;
    case CXType_LValueReference:
    case CXType_RValueReference:
    case CXType_MemberPointer:
        return TYPE_CPP_ONLY;
    case CXType_Void:
        return TYPE_OPAQUE;
    case CXType_Record:
        return clang_Type_getSizeOf(canonical) < 0 ? TYPE_OPAQUE : TYPE_RECORD;
    default:
        return canonical.kind > CXType_Bool && canonical.kind <= CXType_Int128 ? TYPE_INTEGER
                                                                               : TYPE_OTHER_VALUE;
    }
}

static bool is_plain_data(CXType declared);

static enum CXVisitorResult require_plain_field(CXCursor field, CXClientData is_plain) {
    *(bool *)is_plain &= is_plain_data(clang_getCursorType(field));
    return CXVisit_Continue;
}

/* Numbers alone, with no base and no virtual function, as a std::complex is. */
static bool is_plain_data(CXType declared) {
    CXType canonical = clang_getCanonicalType(declared);
    type_kind kind = kind_of(canonical);
    if (kind == TYPE_ARRAY)
        return is_plain_data(clang_getArrayElementType(canonical));
    if (kind != TYPE_RECORD)
        return canonical.kind != CXType_Atomic &&
               (kind == TYPE_CHARACTER || kind == TYPE_INTEGER || kind == TYPE_OTHER_VALUE);
    /* libclang shows a template's bases and methods, but not those of its instances. */
    CXCursor definition = clang_getCursorDefinition(clang_getTypeDeclaration(canonical));
    CXCursor pattern = clang_getSpecializedCursorTemplate(definition);
    const char *cpp_part = NULL;
    bool is_plain = true;
    clang_visitChildren(definition, find_cpp_parts, (void *)&cpp_part);
    if (!clang_Cursor_isNull(pattern)) {
        pattern = clang_getCursorDefinition(pattern);
        is_plain = !clang_Cursor_isNull(pattern);
        clang_visitChildren(pattern, find_cpp_parts, (void *)&cpp_part);
    }
    clang_Type_visitFields(canonical, require_plain_field, &is_plain);
    return is_plain && !cpp_part;
}

const type *type_of(CXType declared) {
    type *made = NEW(type);
    CXType canonical = clang_getCanonicalType(declared);
    made->spelling = take_string(clang_getTypeSpelling(declared));
    made->is_atomic = canonical.kind == CXType_Atomic;
    if (made->is_atomic)
        canonical = clang_getCanonicalType(clang_Type_getValueType(canonical));
    made->kind = kind_of(canonical);
    /* The declared type still has the typedef names that a message should show. */
    CXType outer = declared.kind == canonical.kind ? declared : canonical;
    CXCursor definition = clang_getCursorDefinition(clang_getTypeDeclaration(canonical));
    if (made->kind == TYPE_POINTER) {
        made->target = type_of(clang_getPointeeType(outer));
    } else if (made->kind == TYPE_ARRAY) {
        made->target = type_of(clang_getArrayElementType(outer));
        made->length = canonical.kind == CXType_ConstantArray ? clang_getArraySize(canonical) : 0;
    } else if (made->kind == TYPE_RECORD && record_of(definition)->cpp_part &&
               is_plain_data(canonical)) {
        made->kind = TYPE_OTHER_VALUE;
    } else if (made->kind == TYPE_RECORD) {
        made->record = record_of(definition);
        made->kind = made->record->cpp_part ? TYPE_CPP_ONLY : TYPE_RECORD;
    } else if (canonical.kind == CXType_Enum) {
        clang_visitChildren(definition, add_enumerator, &made->enumerators);
    }
    return made;
}

static enum CXVisitorResult add_member(CXCursor field, CXClientData data) {
    record *owner = data;
    member *added = NEW(member);
    *added = (member){.name = take_string(clang_getCursorSpelling(field)),
                      .type = type_of(clang_getCursorType(field)),
                      .offset = clang_Cursor_getOffsetOfField(field) / 8,
                      .size = clang_Type_getSizeOf(clang_getCursorType(field)),
                      .is_bit_field = clang_Cursor_isBitField(field),
                      .is_hidden = clang_getCXXAccessSpecifier(field) > CX_CXXPublic,
                      .place = place_of(clang_getCursorLocation(field))};
    /* Later versions of libclang describe an anonymous member in place of naming it. */
    if (ends_with(added->name, ")"))
        added->name = "";
    if (*added->name || added->type->kind == TYPE_RECORD)
        list_add(&owner->members, added);
    owner->holds_pointer |= holds_pointer(added->type);
    return CXVisit_Continue;
}

list members_of(record *owner) {
    if (!owner->has_read_members)
        clang_Type_visitFields(clang_getCursorType(owner->cursor), add_member, owner);
    owner->has_read_members = true;
    return owner->members;
}

const member *find_member(record *owner, const char *name) {
    FOR_EACH (const member, each, members_of(owner)) {
        const member *inner = *each->name ? NULL : find_member(each->type->record, name);
        if (inner || equal(each->name, name))
            return inner ? inner : each;
    }
    return NULL;
}

bool holds_pointer(const type *of) {
    if (of->kind == TYPE_RECORD)
        return members_of(of->record).count && of->record->holds_pointer;
    if (of->kind == TYPE_ARRAY)
        return holds_pointer(of->target);
    return of->kind == TYPE_POINTER || of->kind == TYPE_CPP_ONLY;
}

const member *flexible_member(record *owner) {
    if (!members_of(owner).last)
        return NULL;
    const member *last = owner->members.last->item;
    if (last->type->kind == TYPE_RECORD)
        return flexible_member(last->type->record);
    return last->type->kind == TYPE_ARRAY && last->type->length == 0 ? last : NULL;
}

const type *innermost(const type *outer, const char **code) {
    for (; outer->target; outer = outer->target)
        *code = format("%s[0]", *code);
    return outer;
}

/* An object of a record that is defined inside another, reached from the outer one, or NULL. */
static const char *reach_from_outside(record *inner) {
    record *outer = inner->defined_in;
    FOR_EACH (const member, each, outer ? members_of(outer) : (list){0}) {
        const char *code = each->name;
        if (innermost(each->type, &code)->record != inner)
            continue;
        const char *holder = outer->spelling ? NULL : reach_from_outside(outer);
        holder = holder ? holder : format("(*(%s *)0)", spell_record(outer));
        return *code ? format("%s.%s", holder, code) : holder;
    }
    return NULL;
}

const char *spell_record(record *wanted) {
    if (wanted->spelling)
        return wanted->spelling;
    /* An inner tag is global in C and local in C++, and an inner struct may have no tag. */
    const char *object = reach_from_outside(wanted);
    return object ? format("__typeof__(%s)", object)
                  : take_string(clang_getTypeSpelling(clang_getCursorType(wanted->cursor)));
}
