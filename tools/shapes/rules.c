#include "rules.h"

#include "files.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

/* The left side of a rule, and what it names in the header. */

enum { LONGEST_COMPARED = 64, MOST_TYPOS = 2, MOST_LISTED = 12 };

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

/* The edit distance, with letter case ignored. */
static size_t typos_between(const char *a, const char *b) {
    size_t length = strlen(b), row[LONGEST_COMPARED + 1];
    if (length > LONGEST_COMPARED)
        return SIZE_MAX;
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (tolower(*a) != tolower(b[j - 1]));
            diagonal = row[j];
            row[j] = least(replaced, 1 + least(row[j], row[j - 1]));
        }
    }
    return row[length];
}

static const char *suggest(const char *wrong, list names, const char *otherwise) {
    const char *best = NULL;
    size_t fewest = least(MOST_TYPOS, strlen(wrong) / 2) + 1;
    FOR_EACH (const char, name, names)
        if (typos_between(wrong, name) < fewest) {
            fewest = typos_between(wrong, name);
            best = name;
        }
    return best ? format("did you mean %s?", best) : otherwise;
}

record *read_record_name(const header *source, const token **at, place line) {
    const token *first = *at;
    bool is_tag = equal(first->text, "struct") || equal(first->text, "union");
    const token *name = first + is_tag;
    if (!name->is_name) {
        report_error(line, "expected the name of a struct, but found '%s'", name->text);
        return NULL;
    }
    *at = name + 1;
    record *found = header_find_record(source, format("%s%s", is_tag ? "struct " : "", name->text));
    if (found && !found->cpp_part)
        return found;
    list names = {0};
    FOR_EACH (const record, each, source->records)
        if (each->name)
            list_add(&names, each->name);
    if (found)
        report_error(line, "%s is a C++ class that C cannot describe; write its shape by hand",
                     name->text);
    else
        report_error(line, "%s defines no struct or union named %s; %s", source->path, name->text,
                     suggest(name->text, names, "check the name, and the -D flags after --"));
    return NULL;
}

static void list_names(record *owner, list *all, text *with_pointers) {
    FOR_EACH (const member, each, members_of(owner)) {
        if (!*each->name) {
            list_names(each->type->record, all, with_pointers);
            continue;
        }
        list_add(all, each->name);
        if (holds_pointer(each->type) && with_pointers->length < MOST_LISTED * sizeof "a_name, ")
            append(with_pointers, "%s%s", with_pointers->length ? ", " : "", each->name);
    }
}

static bool step_to_member(rule *into, const char *so_far, const char *name) {
    const type *holder = into->type;
    if (holder->target)
        return report_error(into->place,
                            "%s is a pointer or an array (%s); write %s[%c].%s, or describe %s "
                            "in a line for its own struct",
                            so_far, holder->spelling, so_far, 'i' + (int)into->indices.count, name,
                            name);
    if (holder->kind != TYPE_RECORD)
        return report_error(into->place, "%s has no members, since its type is %s", so_far,
                            holder->spelling);
    const member *found = find_member(holder->record, name);
    if (!found) {
        list names = {0};
        text pointers = {0};
        list_names(holder->record, &names, &pointers);
        const char *cure =
            pointers.length
                ? format("remove this line, or name a member with a pointer, such as %s",
                         pointers.characters)
                : "it has no pointers, so remove this line";
        return report_error(into->place, "%s has no member %s; %s", so_far, name,
                            suggest(name, names, cure));
    }
    into->type = found->type;
    into->path = format("%s.%s", into->path, name);
    return true;
}

static bool step_to_element(rule *into, const char *so_far, const token *index) {
    if (!index->is_name || !equal(index[1].text, "]"))
        return report_error(into->place,
                            "a subscript on the left names every element; write %s[i], and "
                            "pick elements with a condition, as in `if i == 0`",
                            so_far);
    bool is_taken = is_own_name(index->text);
    FOR_EACH (const char, earlier, into->indices)
        is_taken |= equal(earlier, index->text);
    if (is_taken)
        return report_error(into->place, "the name %s is taken; write [i], then [j], then [k]",
                            index->text);
    if (!into->type->target)
        return report_error(
            into->place, "%s is neither a pointer nor an array, but has the type %s; remove [%s]",
            so_far, into->type->spelling, index->text);
    list_add(&into->indices, index->text);
    into->type = into->type->target;
    into->path = format("%s[]", into->path);
    return true;
}

/* Fills in the rule's path, indices and type from the tokens after the record's name. */
static bool read_path(rule *into, const token *first, const token *end) {
    type *whole = NEW(type);
    *whole = (type){.kind = TYPE_RECORD, .record = into->owner, .spelling = first[-1].text};
    into->type = whole;
    into->path = "";
    into->member = (expression){first + 1, end};
    if (first == end)
        return report_error(into->place, "name a member, as in %s.member", into->subject);
    for (const token *at = first; at < end;) {
        const char *so_far = text_between(first - 1, at);
        bool is_member = equal(at->text, ".") && at[1].is_name;
        if (!is_member && !equal(at->text, "["))
            return report_error(into->place, "expected .member or [i] after %s, but found '%s'",
                                so_far, at->text);
        if (!(is_member ? step_to_member(into, so_far, at[1].text)
                        : step_to_element(into, so_far, at + 1)))
            return false;
        at += is_member ? 2 : 3;
    }
    return true;
}

/* Whether a rule's right side is possible for the member on its left. */

static bool refuse(const rule *given, const char *why) {
    return report_error(given->place, "%s (%s) %s", given->subject, given->type->spelling, why);
}

static bool check_pointer_rule(const rule *given) {
    const type *target = given->type->target;
    bool is_counted = given->action == ACTION_COUNT || given->action == ACTION_UNTIL;
    if (target->kind == TYPE_FUNCTION && given->action < ACTION_DROP)
        return refuse(given,
                      "points at a function, which cannot be copied; write drop, or keep for "
                      "an address that the GPU can use");
    if (!follows_pointer(given) || given->cast)
        return true;
    if (target->kind == TYPE_CPP_ONLY)
        return refuse(given, "points at a C++ class that C cannot describe; write drop or keep");
    if (is_counted &&
        (target->kind == TYPE_OPAQUE || (target->kind == TYPE_ARRAY && !target->length)))
        return refuse(given,
                      "points at something of unknown size; write `bytes EXPRESSION`, `COUNT as "
                      "STRUCT`, drop or keep, or include the header that defines it");
    if (given->action == ACTION_STRING && target->kind != TYPE_CHARACTER &&
        !strstr(target->spelling, "void"))
        return refuse(given, target->kind == TYPE_POINTER
                                 ? format("is a table; give it a count, and write %s[i] = string",
                                          given->subject)
                                 : "does not point at char; write a count, or `until *item == 0`");
    if (given->action == ACTION_BYTES && target->target && holds_pointer(target))
        return refuse(given, "is a table of pointers; give their count in place of bytes");
    return true;
}

static bool check_array_rule(const rule *given) {
    bool may_be_flexible = given->type->length <= 1;
    if (!holds_pointer(given->type) && (!may_be_flexible || !follows_pointer(given)))
        return refuse(
            given, "is an array with no pointers, and is copied with its struct; remove this line");
    if (given->action == ACTION_BYTES ||
        (given->action == ACTION_STRING && given->type->target->kind != TYPE_CHARACTER))
        return refuse(
            given, format("is an array inside the struct; give the count of its elements in use, "
                          "or describe them as %s[i]",
                          given->subject));
    return true;
}

static bool check_member_type(const rule *given) {
    type_kind kind = given->type->kind;
    if ((given->cast || given->origin.first || given->room.first) &&
        (kind != TYPE_POINTER || given->action != ACTION_COUNT))
        return refuse(given,
                      "cannot take `of`, `from` or `as`, which follow the count of a pointer");
    if (kind == TYPE_POINTER)
        return check_pointer_rule(given);
    if (kind == TYPE_ARRAY)
        return check_array_rule(given);
    if (kind == TYPE_CPP_ONLY)
        return refuse(given, "is C++ that C cannot describe; write this struct's shape by hand");
    if (!holds_pointer(given->type))
        return refuse(given, "holds no pointer, and is copied as it is; remove this line");
    if (follows_pointer(given) && !has_count_of_one(given))
        return refuse(given,
                      "is a struct, not a pointer; describe its members, or write drop, keep, link "
                      "or `1 if CONDITION` for all of it");
    return true;
}

static bool is_index(const rule *given, const char *name) {
    FOR_EACH (const char, index, given->indices)
        if (equal(index, name))
            return true;
    return false;
}

/* The mistakes for which clang's message would not say what to write. */
static bool check_names(const rule_book *book, const rule *given, expression part) {
    for (const token *at = part.first; at != part.end; at++) {
        if (at->depth == 0 && (equal(at->text, ",") || equal(at->text, "=")))
            return report_error(given->place,
                                "'%s' has no place here; write one expression, and == to compare",
                                at->text);
        if (!at->is_name || at->is_member || is_index(given, at->text) || is_own_name(at->text) ||
            equal(at[-1].text, "struct") || equal(at[-1].text, "union"))
            continue;
        /* A name after a comma may be the member in an offsetof. */
        if (find_member(given->owner, at->text) && !equal(at[1].text, "(") &&
            !equal(at[-1].text, ",") && !map_first(&book->header->names, at->text))
            return report_error(given->place, "%s is a member; write self->%s", at->text, at->text);
    }
    return true;
}

/* A search that never reads the item would not end. */
static bool check_until(const rule *given) {
    for (const token *at = given->amount.first; at != given->amount.end; at++)
        if (equal(at->text, "item") &&
            (at->depth || equal(at[-1].text, "*") || equal(at[1].text, "->") ||
             equal(at[1].text, "[") || equal(at[1].text, "-") ||
             (*at[1].text && equal(at[2].text, "self"))))
            return true;
    return report_error(given->place,
                        "this condition never reads the item. `item` points at each element "
                        "in turn, as in `until *item == 0` or `until item->index == -1`");
}

/* Reports an error if the rule is wrong. Errors of C in the expressions are left to clang. */
static bool check_rule(const rule_book *book, const rule *given) {
    FOR_EACH (const rule, earlier, rules_for(book, given->owner, given->path))
        if (!earlier->condition.first)
            return report_error(given->place,
                                "line %u already describes %s; remove one of them, or end that "
                                "one with `if CONDITION`",
                                earlier->place.line, given->subject);
    if (!check_member_type(given))
        return false;
    FOR_EACH_EXPRESSION (part, given)
        if (!check_names(book, given, *part))
            return false;
    return given->action != ACTION_UNTIL || check_until(given);
}

/* The right side, and whole lines. */

static const char *const action_words[ACTIONS] = {
    [ACTION_BYTES] = "bytes", [ACTION_UNTIL] = "until", [ACTION_STRING] = "string",
    [ACTION_LINK] = "link",   [ACTION_DROP] = "drop",   [ACTION_KEEP] = "keep"};

#define ACTION_CHOICES "a count, string, link, drop, keep, `bytes EXPRESSION` or `until CONDITION`"

/* Letter case is free, unless the header gives that spelling a meaning. */
static bool is_keyword(const rule_book *book, const token *at, const char *keyword) {
    return !at->depth && !at->is_member && strcasecmp(at->text, keyword) == 0 &&
           (equal(at->text, keyword) || !map_first(&book->header->names, at->text));
}

static const token *find_keyword(const rule_book *book, const token *at, const token *end,
                                 const char *keyword) {
    while (at != end && !is_keyword(book, at, keyword))
        at++;
    return at;
}

static const token *end_of_line(const token *at) {
    while (*at->text)
        at++;
    return at;
}

static naming *add_naming(rule_book *book, record *named, const char *name, place at) {
    naming *added = NEW(naming);
    *added = (naming){.record = named, .name = name, .place = at};
    list_add(&book->namings, added);
    return added;
}

/* Takes `KEYWORD EXPRESSION` off the end of `rest`, if it is there. */
static bool cut_clause(const rule_book *book, expression *rest, const char *keyword,
                       expression *clause, place at) {
    const token *found = find_keyword(book, rest->first, rest->end, keyword);
    if (found == rest->end)
        return true;
    *clause = (expression){found + 1, rest->end};
    rest->end = found;
    return clause->first != clause->end || report_error(at, "something must follow `%s`", keyword);
}

static bool read_action(const rule_book *book, rule *into, const token *first) {
    if (equal(first->text, "?"))
        return report_error(into->place,
                            "%s is only a guess; correct it if it is wrong, and remove the ? to "
                            "confirm it",
                            into->subject);
    expression rest = {first, end_of_line(first)}, cast = {0};
    if (!cut_clause(book, &rest, "if", &into->condition, into->place) ||
        !cut_clause(book, &rest, "as", &cast, into->place) ||
        !cut_clause(book, &rest, "from", &into->origin, into->place) ||
        !cut_clause(book, &rest, "of", &into->room, into->place))
        return false;
    if (cast.first && !(into->cast = read_record_name(book->header, &cast.first, into->place)))
        return report_error(into->place,
                            "`as` takes a struct; for numbers, write `bytes COUNT * sizeof(TYPE)`");
    if (cast.first && cast.first != cast.end)
        return report_error(into->place, "`as` takes the name of a struct alone; remove '%s'",
                            cast.first->text);
    for (action each = ACTION_BYTES; each < ACTIONS && rest.first != rest.end; each++)
        if (is_keyword(book, rest.first, action_words[each])) {
            into->action = each;
            rest.first++;
            break;
        }
    if (into->action >= ACTION_STRING)
        return rest.first == rest.end ||
               report_error(into->place, "only `if CONDITION` may follow %s; remove '%s'",
                            action_words[into->action], text_between(rest.first, rest.end));
    into->amount = rest;
    return rest.first != rest.end ||
           report_error(into->place, "the right side is incomplete; write " ACTION_CHOICES);
}

static const char *key_of(const record *owner, const char *path) {
    return format("%p%s", (const void *)owner, path);
}

static void read_rule(rule_book *book, const token *at, const token *equals, place line) {
    rule *added = NEW(rule);
    *added = (rule){.place = line, .subject = text_between(at, equals)};
    added->owner = read_record_name(book->header, &at, line);
    if (!added->owner || !read_path(added, at, equals) || !read_action(book, added, equals + 1) ||
        !check_rule(book, added))
        return;
    add_naming(book, added->owner, at[-1].text, line);
    list_add(&book->rules, added);
    map_add(&book->by_path, key_of(added->owner, added->path), added);
    for (const char *end = added->path; end; end = strpbrk(end + 1, ".["))
        map_add(&book->by_path,
                key_of(added->owner, format("%.*s...", (int)(end - added->path), added->path)),
                added);
}

static void read_context(rule_book *book, const token *first, place line) {
    const token *end = end_of_line(first);
    first += equal(first->text, "const");
    const char *name = text_between(first, end);
    if (book->context) {
        report_error(line, "line %u already gives the context's type; a file has one",
                     book->context_place.line);
        return;
    }
    for (const token *at = first; at == first || at < end; at++)
        if (!at->is_name) {
            report_error(line,
                         "write `context TYPE`, with the type that context points at and no *");
            return;
        }
    book->context_record = header_find_record(book->header, name);
    book->context = book->context_record ? spell_record(book->context_record) : name;
    book->context_place = line;
}

static void read_shape(rule_book *book, const token *at, place line) {
    record *named = read_record_name(book->header, &at, line);
    if (!named)
        return;
    naming *added = add_naming(book, named, at[-1].text, line);
    added->is_demanded = true;
    if (is_keyword(book, at, "as") && at[1].is_name) {
        added->function = at[1].text;
        at += 2;
    }
    if (*at->text)
        report_error(line, "write `shape TYPE`, or `shape TYPE as FUNCTION`");
}

void rules_add_line(rule_book *book, const char *line, place at) {
    const token *first = tokenize(line, at);
    if (!first || !*first->text)
        return;
    const token *end = end_of_line(first), *equals = find_keyword(book, first, end, "=");
    if (is_keyword(book, first, "context") && !equal(first[1].text, "."))
        read_context(book, first + 1, at);
    else if (equals != end)
        read_rule(book, first, equals, at);
    else if (is_keyword(book, first, "shape") && first[1].is_name)
        read_shape(book, first + 1, at);
    else
        report_error(at, "expected `TYPE.member = ...` or `context TYPE`; a comment starts with #");
}

static bool uses_context(expression part) {
    for (const token *at = part.first; at != part.end; at++)
        if (equal(at->text, "context") && !at->is_member)
            return true;
    return false;
}

rule_book *rules_read(const header *source, const char *path) {
    rule_book *book = NEW(rule_book);
    *book = (rule_book){.header = source, .path = path};
    place at = {path, 0};
    FOR_EACH (const char, line, read_lines(path)) {
        at.line++;
        rules_add_line(book, line, at);
    }
    FOR_EACH (const rule, each, book->rules)
        FOR_EACH_EXPRESSION (part, each)
            if (!book->context && uses_context(*part))
                report_error(each->place, "context has no type; add a line `context TYPE`");
    stop_on_errors();
    if (!book->namings.count)
        report_error((place){path, 1},
                     "no line names a struct; start from `umnest-shapes --draft %s`", source->path);
    stop_on_errors();
    return book;
}

list rules_for(const rule_book *book, const record *owner, const char *path) {
    return map_all(&book->by_path, key_of(owner, path));
}

bool rules_go_past(const rule_book *book, const record *owner, const char *path) {
    return rules_for(book, owner, format("%s...", path)).count;
}

const char *spell_path(const char *path) {
    text spelled = {0};
    append(&spelled, "%s", "");
    for (int depth = 0; *path; path++) {
        append(&spelled, "%c", *path);
        if (*path == '[' && depth++ <= 'z' - 'i')
            append(&spelled, "%c", 'i' + depth - 1);
        else if (*path == '[')
            append(&spelled, "i%d", depth);
    }
    return spelled.characters;
}
