/* The fingerprint of the named members, which docs/format.md specifies. It goes by where each
 * pointer lies in the image, so it does not matter which shape names it, or when.
 *
 * A macro does not always show a type or a name, as in `UM_ARRAY(walk, *row, n)`. So each such
 * trait comes with a hash of the pointers that show it, and is compared only if those agree. */
#include "image.h"

#include <ctype.h>
#include <xxhash.h>

/* The members that a macro's text ends in, back to the last `->`: `b.c[i].d` in `a->b.c[i].d`. */
typedef struct member_path {
    uint64_t length, hash;
    uint64_t last_hash; /* 0 if the text ends in a subscript, or has no member */
} member_path;

/* Steps back over spaces, closing parentheses and whole subscripts. */
static const char *skip_back(const char *text, const char *end, bool *has_subscript) {
    for (int depth = 0; end > text && (depth || strchr(" )]", end[-1])); end--) {
        depth += (end[-1] == ']') - (end[-1] == '[');
        *has_subscript |= depth != 0;
    }
    return end;
}

static bool is_in_name(unsigned char c) {
    return c >= 0x80 || isalnum(c) || c == '_' || c == '$';
}

static member_path read_path(const char *text) {
    member_path path = {0};
    const char *at = text + strlen(text);
    bool has_subscript = false;
    do {
        const char *end = at = skip_back(text, at, &has_subscript);
        while (at > text && is_in_name((unsigned char)at[-1]))
            at--;
        const uint64_t hash = XXH3_64bits_withSeed(at, (size_t)(end - at), path.hash);
        at -= at > text && at[-1] == ' ';
        if (at - text < 2 || (at[-1] != '.' && memcmp(at - 2, "->", 2) != 0))
            break; /* it is a variable, whose name means nothing */
        path.last_hash = path.length++ || has_subscript ? path.last_hash : hash;
        path.hash = hash;
    } while (*--at == '.');
    /* After a sum or a choice, the last member need not be the pointer. */
    return text + strcspn(text, "+?") < at ? (member_path){0} : path;
}

static uint32_t upper_half(uint64_t sum) {
    return (uint32_t)(sum >> 32);
}

umi_fingerprint umi_fingerprint_of(const umi_tally *tally) {
    umi_fingerprint print = {.places = tally->weighted_bytes};
    uint64_t shown[UMI_TRAITS] = {0}, values[UMI_TRAITS] = {0};
    for (size_t i = 0; i < UMI_NEAR_SITES + tally->others.capacity; i++) {
        const umi_hash_entry *site =
            i < UMI_NEAR_SITES ? &tally->near[i] : &tally->others.entries[i - UMI_NEAR_SITES];
        if (!site->key.tag)
            continue;
        const member_path path = read_path((const char *)site->key.tag);
        const uint64_t type = (uint8_t)(site->key.address >> 32), weight = site->value;
        const uint64_t shows[UMI_TRAITS] = {type != UM_ELEMENT_UNKNOWN_, path.last_hash != 0,
                                            path.length};
        const uint64_t value[UMI_TRAITS] = {type, path.last_hash, path.hash};
        print.places += weight;
        for (size_t trait = 0; trait < UMI_TRAITS; trait++) {
            shown[trait] += weight * shows[trait];
            values[trait] += weight * value[trait];
        }
    }
    for (size_t trait = 0; trait < UMI_TRAITS; trait++)
        print.traits[trait] = (umi_trait){upper_half(shown[trait]), upper_half(values[trait])};
    return print;
}

um_status umi_fingerprint_compare(const umi_fingerprint *saved, const umi_fingerprint *found) {
    static const char *const changes[UMI_TRAITS] = {
        "a pointer leads to elements of another type", "members have changed places or names",
        "inner structs or arrays have changed places or names"};
    if (saved->places != found->places)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "pointers or their counts have changed places since it was saved");
    for (size_t trait = 0; trait < UMI_TRAITS; trait++)
        if (saved->traits[trait].shown == found->traits[trait].shown &&
            saved->traits[trait].value != found->traits[trait].value)
            return UMI_FAIL(UM_ERROR_POINTER, "since it was saved, %s", changes[trait]);
    return UM_OK;
}
