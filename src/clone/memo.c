#include "clone/memo.h"

#include "base/array.h"

#include <string.h>

enum { FIRST_BITS = 5 };

static umi_note *slot_for(const umi_memo *memo, umi_key key) {
    umi_note *note = umi_memo_home(memo, key);
    while (note->key.tag && !umi_same_key(note->key, key))
        note = note + 1 < memo->notes + memo->capacity ? note + 1 : memo->notes;
    return note;
}

static um_status grow(umi_memo *memo) {
    unsigned shift = memo->notes ? memo->shift - 1 : 64 - FIRST_BITS;
    umi_memo larger = {.count = memo->count, .capacity = (size_t)1 << (64 - shift), .shift = shift};
    larger.notes = umi_buffer_create(larger.capacity * sizeof(umi_note));
    if (!larger.notes)
        return UM_ERROR_MEMORY;
    memset(larger.notes, 0, larger.capacity * sizeof(umi_note));
    for (size_t i = 0; memo->notes && i < memo->capacity; i++)
        if (memo->notes[i].key.tag)
            *slot_for(&larger, memo->notes[i].key) = memo->notes[i];
    umi_memo_free(memo);
    *memo = larger;
    return UM_OK;
}

umi_note *umi_memo_note(umi_memo *memo, umi_key key) {
    if (4 * memo->count >= 3 * memo->capacity && grow(memo) != UM_OK)
        return NULL;
    umi_note *note = slot_for(memo, key);
    memo->count += !note->key.tag;
    note->key = key;
    return note;
}

void umi_memo_free(umi_memo *memo) {
    umi_buffer_free(memo->notes, memo->capacity * sizeof(umi_note));
}
