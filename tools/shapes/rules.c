#include "rules.h"

#include "files.h"
#include "subject.h"
#include "suits.h"

#include <string.h>
#include <strings.h>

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
        !cut_clause(book, &rest, "from", &into->origin, into->place))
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
        !rule_suits(book, added))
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
        if (!book->context && (uses_context(each->amount) || uses_context(each->origin) ||
                               uses_context(each->condition)))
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
