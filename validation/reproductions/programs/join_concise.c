/* CHT: a join on a concise hash table (Barber et al.), a sparse bitmap whose population counts
   index a dense array. R is partitioned first, so that threads build apart. Keys are unique and
   are their own hashes, so nothing overflows. */
#include "join.h"

enum { PARTITIONS = 128, BITS_PER_TUPLE = 8 };

typedef struct {
    uint32_t bits, before;
} Word;

static Word *bitmap;
static Tuple *partitioned, *dense;
static size_t shift, counts[MOST_THREADS][PARTITIONS], starts[PARTITIONS + 1];
static atomic_size_t next_partition;

static inline size_t place(uint32_t key) {
    Word word = bitmap[key / 32];
    return word.before + __builtin_popcount(word.bits & ((1u << key % 32) - 1));
}

static void partition(size_t thread) {
    Relation own = share(r, thread);
    for (size_t i = 0; i < own.count; i++)
        counts[thread][own.tuples[i].key >> shift]++;
    wait_for_all();
    size_t cursors[PARTITIONS], sum = 0;
    for (size_t part = 0; part < PARTITIONS; part++) {
        for (size_t other = 0; other < threads; sum += counts[other++][part])
            if (other == thread)
                cursors[part] = sum;
        if (thread == 0)
            starts[part + 1] = sum;
    }
    for (size_t i = 0; i < own.count; i++)
        partitioned[cursors[own.tuples[i].key >> shift]++] = own.tuples[i];
    wait_for_all();
}

static void build(size_t part) {
    Tuple *first = partitioned + starts[part], *end = partitioned + starts[part + 1];
    for (Tuple *tuple = first; tuple < end; tuple++)
        bitmap[tuple->key / 32].bits |= 1u << tuple->key % 32;
    size_t before = starts[part];
    for (size_t word = (part << shift) / 32; word < ((part + 1) << shift) / 32; word++) {
        bitmap[word].before = before;
        before += __builtin_popcount(bitmap[word].bits);
    }
    for (Tuple *tuple = first; tuple < end; tuple++)
        dense[place(tuple->key)] = *tuple;
}

static void *work(void *thread) {
    partition((size_t)thread);
    for (size_t part; (part = next_partition++) < PARTITIONS;)
        build(part);
    wait_for_all();
    Relation right = share(s, (size_t)thread);
    size_t found = 0;
    for (size_t i = 0; i < right.count; i++) {
        uint32_t key = right.tuples[i].key;
        found += bitmap[key / 32].bits >> key % 32 & 1 && dense[place(key)].key == key;
    }
    matches += found;
    return NULL;
}

static void join(void) {
    size_t keys = power_of_two_from(r.count);
    shift = __builtin_ctzll(keys / PARTITIONS);
    bitmap = filled(keys * BITS_PER_TUPLE / 32 * sizeof(Word), 0);
    partitioned = allocate(r.count * sizeof(Tuple)), dense = allocate(r.count * sizeof(Tuple));
    in_parallel(threads, work);
}

int main(int argc, char **argv) { return run_join(argc, argv, join); }
