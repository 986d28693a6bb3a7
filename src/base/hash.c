#include "base/base.h"

enum { FIRST_BITS = 5 };

static umi_hash_entry *slot_for(const umi_hash_table *table, umi_hash_key key) {
    umi_hash_entry *entry = umi_hash_home(table, key);
    while (entry->key.tag && !umi_same_key(entry->key, key))
        entry = entry + 1 < table->entries + table->capacity ? entry + 1 : table->entries;
    return entry;
}

static um_status grow(umi_hash_table *table) {
    unsigned shift = table->entries ? table->shift - 1 : 64 - FIRST_BITS;
    umi_hash_table larger = {
        .count = table->count, .capacity = (size_t)1 << (64 - shift), .shift = shift};
    larger.entries = umi_buffer_create(larger.capacity * sizeof(umi_hash_entry));
    if (!larger.entries)
        return UM_ERROR_MEMORY;
    memset(larger.entries, 0, larger.capacity * sizeof(umi_hash_entry));
    for (size_t i = 0; table->entries && i < table->capacity; i++)
        if (table->entries[i].key.tag)
            *slot_for(&larger, table->entries[i].key) = table->entries[i];
    umi_hash_free(table);
    *table = larger;
    return UM_OK;
}

umi_hash_entry *umi_hash_find_or_add(umi_hash_table *table, umi_hash_key key) {
    if (4 * table->count >= 3 * table->capacity && grow(table) != UM_OK)
        return NULL;
    umi_hash_entry *entry = slot_for(table, key);
    table->count += !entry->key.tag;
    entry->key = key;
    return entry;
}

uint64_t umi_hash_find(const umi_hash_table *table, umi_hash_key key) {
    return table->count ? slot_for(table, key)->value : 0;
}

void umi_hash_free(umi_hash_table *table) {
    umi_buffer_free(table->entries, table->capacity * sizeof(umi_hash_entry));
}
